"""`diff` covers all that reaches a model, or says what it left out."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.helpers import ROOT, Folder, jsonl
from tests.hosts import real

HOOK = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh hello.sh"}]}]}}


@pytest.fixture
def repo(ws):
    for name in ("CLAUDE.md", "AGENTS.md", "src/CLAUDE.md"):
        ws.write(name, "Run the tests by 2026-01-05.\n")
    ws.skill(".claude/skills/fire", "Fire the kiln.", "Heat slowly.\n")
    ws.write(".claude/skills/fire/cones.md", "Cone 6.\n")
    ws.write(".claude/settings.json", HOOK)
    ws.write("hello.sh", "echo Mind the heat\n")
    ws.git("init")
    ws.git("add", ".")
    ws.git("commit", "-m", "x")
    return ws


def since_head(cli, repo, *flags):
    return cli("diff", "--git", "HEAD", repo, "--exit-code", *flags)


@pytest.mark.parametrize(
    ("file", "old", "new", "shown"),
    [
        ("CLAUDE.md", "Run", "Never run", "CLAUDE.md:1 (Claude Code)"),
        ("CLAUDE.md", "01-05", "02-05", "[-01-]{+02+}"),
        ("AGENTS.md", "Run", "Skip", "AGENTS.md:1 (Codex, OpenCode)"),
        ("src/CLAUDE.md", "Run", "Skip", "src/CLAUDE.md (not sent at the start)"),
        (".claude/skills/fire/SKILL.md", "slowly", "fast", "body of skill fire"),
        (".claude/skills/fire/cones.md", "6", "9", "cones.md of skill fire"),
    ],
)
def test_an_edit_is_shown_once_for_the_hosts_that_read_it(repo, cli, file, old, new, shown):
    assert since_head(cli, repo).status == 0
    repo.edit(file, old, new)
    done = since_head(cli, repo)
    assert (done.status, done.out.count(shown), "Catalog" in done.out) == (1, 1, False)
    answer = since_head(cli, repo, "--json").json
    assert (answer["changed"], answer["not_compared"], answer["resident_diff"]) == (True, [], "")
    assert [host["host"] for host in answer["hosts"]] == ["claude-code", "codex", "opencode"]


@pytest.mark.parametrize(
    ("file", "content", "named"),
    [
        ("hello.sh", "echo Other\n", ".claude/settings.json"),
        (".claude/settings.json", {}, ".claude/settings.json"),
        (".claude/settings.json", HOOK | {"outputStyle": "Learning"}, ".claude/settings.json"),
        (".claude/settings.local.json", "{oops", ".claude/settings.local.json"),
        (".mcp.json", {"mcpServers": {"a": {"command": "a"}}}, ".mcp.json"),
        (".cursor/mcp.json", {"mcpServers": {"a": {"command": "a"}}}, ".cursor/mcp.json"),
    ],
)
def test_what_the_files_cannot_tell_is_not_called_unchanged(repo, cli, file, content, named):
    repo.write(file, content)
    done = since_head(cli, repo)
    assert (done.status, "Nothing changed" in done.out) == (1, False)
    assert [row["file"] for row in since_head(cli, repo, "--json").json["not_compared"]] == [named]


def test_the_old_side_has_the_trust_of_the_new_one(repo, home, cli):
    home.write(".codex/config.toml", f'[projects."{repo}"]\ntrust_level = "trusted"\n')
    repo.write(".codex/config.toml", '[mcp_servers.a]\ncommand = "a"\n')
    repo.git("add", ".")
    repo.git("commit", "-m", "y")
    assert since_head(cli, repo).status == 0


@real.needs_hosts
def test_ask_compares_a_hook_for_real(repo, tmp_path):
    flags = "diff", "--git", "HEAD", repo, "--ask", "--json"
    unchanged = real.shelfscope(*flags).json
    assert (unchanged["changed"], unchanged["not_compared"]) == (False, []), unchanged
    old = shutil.copytree(repo, tmp_path / "old")
    repo.edit("hello.sh", "heat", "glaze")
    answer = real.shelfscope("diff", old, repo, "--ask", "--json", "--host", "claude-code").json
    assert [part["part"] for part in answer["parts"]] == ["hook SessionStart"]


def test_the_action_writes_the_diff_to_the_summary(repo, tmp_path):
    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][2]["run"]
    program = Folder(tmp_path).write(
        "shelfscope/bin/shelfscope", f'#!/bin/sh\n{sys.executable} -m shelfscope "$@"'
    )
    program.chmod(0o755)
    repo.edit("CLAUDE.md", "Run", "Never run")
    env = {
        "BASE": "HEAD",
        "CHECKED": ".",
        "RUNNER_TEMP": tmp_path,
        "GITHUB_STEP_SUMMARY": tmp_path / "summary",
    }
    subprocess.run(["bash", "-ec", script], cwd=repo, env={**os.environ, **env}, check=True)
    assert "+ Never run the tests" in (tmp_path / "summary").read_text()


def body(*said, system="It is 2026-01-05.", tools=("a", "b"), **more):
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(said)]
    listed = [{"name": name, "input_schema": {}} for name in tools]
    return {"model": "m", "system": system, "messages": messages, "tools": listed, **more}


@pytest.mark.parametrize(
    ("new", "parts"),
    [
        (body("Hi"), []),
        (body("Ho"), ["messages"]),
        (body("Hi", system="It is 2026-01-06."), ["system prompt"]),
        (body("Hi", tools="ba"), ["order of tools"]),
        (body("Hi", tools="a"), ["tool b"]),
        (body("Hi", temperature=0), ["settings"]),
    ],
)
def test_two_requests(ws, cli, new, parts):
    done = cli(
        "diff", ws.write("a.json", body("Hi")), ws.write("b.json", new), "--json", "--exit-code"
    )
    assert [part["part"] for part in done.json["parts"]] == parts
    assert done.status == done.json["changed"] == bool(parts)


def test_two_turns_and_two_runs(ws, cli):
    first = body("Hi")
    a = ws.write("a.jsonl", jsonl(first, body("Hi", "Yes?", "Fire")))
    b = ws.write("b.jsonl", jsonl(first, body("Hi", "Yes?", "Cool")))
    assert "{+user: Fire+}" in cli("diff", f"{a}@0", f"{a}@1").out
    assert cli("diff", a, b, "--json").json["turn"] == 1
    assert cli("diff", a, a, "--json").json["turn"] is None
    shorter = cli("diff", a, ws.write("c.jsonl", jsonl(first)), "--json").json
    assert (shorter["turn"], shorter["changed"]) == (1, True)


def test_a_run_that_holds_no_requests_is_not_called_unchanged(ws, cli):
    file = ws.write("run.jsonl", jsonl({"type": "assistant", "sessionId": "s", "message": {}}))
    done = cli("diff", file, file, "--exit-code")
    assert (done.status, "does not hold what was sent" in done.out) == (1, True)


@pytest.mark.parametrize("flags", [[], ["--host", "claude-code"], ["--host", "opencode"]])
def test_a_saved_context_against_a_folder(repo, cli, tmp_path, flags):
    saved = Folder(tmp_path).write("saved.json", cli("context", repo, "--json", *flags).out)
    moved = Folder(shutil.copytree(repo, tmp_path / "moved"))
    assert cli("diff", saved, moved, "--exit-code").status == 0
    moved.edit(".claude/skills/fire/SKILL.md", "the kiln", "the oven")
    (part,) = cli("diff", saved, moved, "--json").json["parts"]
    assert (part["part"], "[-kiln-]{+oven+}" in part["diff"]) == ("skill fire", True)
