"""What is personal is counted in every folder, and a project's own things only in that project."""

import os
from pathlib import Path

from tests.analysis.answers.setups import plugin, transcript
from tests.helpers import Folder

ABOUT = "Weighs out a glaze from its recipe."


def used(cli, folder, *flags):
    found = cli("trim", folder, "--host", "claude-code", "--json", *flags).json
    return {cut["name"]: cut["used"] for cut in found["cuts"]}


def set_up(ws, home):
    plugin(home, "kiln", ["fire"], ABOUT)
    home.skill(".claude/skills/mine", ABOUT)
    home.skill(".claude/skills/idle", ABOUT)
    home.write(".claude.json", {"mcpServers": {"shed": {"command": "x"}}})
    ws.skill(".claude/skills/ours", ABOUT)
    calls = [("Skill", {"skill": name}) for name in ("mine", "kiln:fire", "ours")]
    transcript(home, Folder(Path(ws).parent / "other"), *calls, ("mcp__shed__open", {}))


def test_use_in_another_folder_counts_only_for_what_is_personal(ws, home, cli):
    set_up(ws, home)
    personal = {"kiln": 1, "mine": 1, "shed": 1, "idle": 0}
    assert used(cli, ws) == personal | {"ours": None}
    assert "too little evidence for 1 row" in cli("trim", ws, "--host", "claude-code").out
    assert used(cli, ws, "--everywhere") == personal | {"ours": 1}
    assert used(cli, home) == personal
    for name in ("mine", "kiln", "shed"):
        assert ", in all folders" in cli("why", name, ws).out
        assert cli("why", name, ws, "--json").json["hosts"][0]["used"] == 1


def test_this_folders_runs_count_however_many_newer_ones_there_are(ws, home, cli, monkeypatch):
    monkeypatch.setattr("shelfscope.analysis.answers.recent_use.MOST_FILES", 1)
    transcript(home, ws, ("Skill", {"skill": "idle"}), number=1)
    (old,) = Path(home).rglob("*.jsonl")
    os.utime(old, (1, 1))
    set_up(ws, home)
    assert used(cli, ws) == {"kiln": 1, "mine": 1, "shed": 1, "idle": 1, "ours": 0}
    assert "in all folders" not in cli("why", "ours", ws).out
