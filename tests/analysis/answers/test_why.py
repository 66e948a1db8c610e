from shelfscope.runs.model import Answerer
from tests.analysis.answers.setups import plugin, transcript
from tests.helpers import SAMPLE
from tests.runs.recorded import Tape


def by_host(cli, name, folder):
    return {row["host"]: row for row in cli("why", name, folder, "--json").json["hosts"]}


def test_a_skill_by_name_or_path_with_its_use_its_rivals_and_the_host_in_use_first(ws, home, cli):
    file = ws.skill(".agents/skills/mix-glaze", "Mixes a glaze from a recipe, by weight.")
    (ws / ".claude/skills").mkdir(parents=True)
    (ws / ".claude/skills/mix-glaze").symlink_to(file.parent)
    ws.skill(".agents/skills/invoice", "Sends a bill to a shop.")
    plugin(home, "kiln", ["blend"], "Blends a glaze to a recipe.")
    transcript(home, ws, *[("Skill", {"skill": "mix-glaze"})] * 2)
    for name in ("mix-glaze", "/mix-glaze", file, file.parent):
        found = cli("why", name, ws, "--json").json
        assert [(row["host"], row["status"], row["used"]) for row in found["hosts"][:2]] == [
            ("claude-code", "whole", 2),
            ("codex", "name only", None),
        ]
    assert found["hosts"][0]["text"] == "- mix-glaze: Mixes a glaze from a recipe, by weight.\n"
    assert [rival["name"] for rival in found["rivals"]] == ["kiln:blend"]
    assert (
        found["try"].endswith("--host claude-code --expect mix-glaze") and len(found["hosts"]) == 4
    )
    done = cli("why", "mix-galze", ws)
    assert done.status == 1 and "Close names: mix-glaze" in done.err


def test_every_kind_of_thing(ws, home, cli):
    plugin(home, "kiln", ["blend", "fire"])
    ws.write("CLAUDE.md", "Fire slowly.\n")
    ws.write(".mcp.json", {"mcpServers": {"shed": {"command": "x"}, "old": {"command": "x"}}})
    hook = [{"hooks": [{"type": "command", "command": "echo hi"}]}]
    ws.write(
        ".claude/settings.json",
        {"hooks": {"SessionStart": hook}, "disabledMcpjsonServers": ["old"]},
    )
    ws.write(".claude/agents/tester.md", "---\nname: tester\ndescription: Tests.\n---\n")
    ws.write(".claude/commands/ship.md", "Ship it.\n")
    transcript(home, ws, ("Skill", {"skill": "kiln:fire"}), ("mcp__shed__look", {}), ("Bash", {}))
    for name, kind, status, used in (
        ("kiln", "plugin", "whole", 1),
        ("blend", "skill", "whole", 0),
        ("CLAUDE.md", "instructions", "whole", None),
        ("shed", "server", "at risk", 1),
        ("old", "server", "left out", 0),
        ("mcp__shed__look", "tool", "at risk", 1),
        ("Bash", "tool", "at risk", 1),
        ("SessionStart", "hook", "whole", None),
        ("tester", "agent", "whole", 0),
        ("ship", "command", "whole", 0),
    ):
        rows = by_host(cli, name, ws)
        assert [rows["claude-code"][key] for key in ("kind", "status", "used")] == [
            kind,
            status,
            used,
        ]
        assert rows["gemini-cli"]["status"] == "left out" and rows["gemini-cli"]["reason"]


def test_the_catalog_is_there_only_where_the_folder_has_one(ws, cli):
    row = by_host(cli, "deploy", SAMPLE)["catalog"]
    assert (row["status"], row["text"]) == ("name only", "- skill deploy\n") and "38 bytes" in row[
        "reason"
    ]
    ws.skill(".claude/skills/deploy", "[broken")
    done = cli("hosts", ws)
    assert "catalog" not in by_host(cli, "deploy", ws) and "index" not in done.out.lower()
    assert done.err == "" and "shelfscope" in cli("hosts", ws, "--json").json["skills"][0]


def test_what_is_off_on_purpose_is_folded_and_gets_no_advice(ws, home, cli):
    key = plugin(home, "kiln", ["blend"])
    home.skill(".claude/skills/mine")
    for n in range(30):
        ws.skill(f".claude/skills/{'long-' * 12}{n}")
    ws.write(".claude/settings.local.json", {"enabledPlugins": {key: False}})
    command = "context", ws, "--host", "claude-code"
    (entry,) = [e for e in cli(*command, "--json").json["entries"] if e["off"]]
    assert (entry["name"], entry["status"], entry["fix"]) == ("kiln:blend", "left out", None)
    text = cli(*command).out
    assert "off 1" in text and "blend" not in text and "left out" not in text
    assert "1 personal skill" in text and "30 project skills" in text
    assert "…" in text and "more" in text and "--all" in text
    assert "kiln:blend" in cli(*command, "--all").out and "long-29" in cli(*command, "--all").out


def test_the_hosts_table_has_every_kind_and_shows_differences_first(ws, cli):
    ws.write("AGENTS.md", "Fire slowly.\n")
    ws.write("GEMINI.md", "@./AGENTS.md\n")
    ws.write(".mcp.json", {"mcpServers": {"shed": {"command": "x"}}})
    ws.write("opencode.json", {"mcp": {"shed": {"type": "local", "command": ["x"]}}})
    found, text = cli("hosts", ws, "--json").json, cli("hosts", ws).out
    (server,) = found["servers"]
    assert [server[host]["status"] for host in ("claude-code", "codex", "opencode")] == [
        "whole",
        "left out",
        "whole",
    ]
    assert found["agents"] == found["hooks"] == [] and len(found["instructions"]) == 2
    assert text.index("shed") < text.index("The same in every host") < text.index("\nAGENTS.md")


def test_a_host_that_is_set_up_comes_first_and_what_is_off_is_no_rival(ws, cli):
    ws.write("opencode.json", {"permission": {"skill": {"blend": "deny"}}})
    for name in ("mix", "blend", "stir"):
        ws.skill(f".opencode/skills/{name}", "Mixes a glaze from a recipe.")
    found = cli("why", "mix", ws, "--json").json
    assert found["hosts"][0]["host"] == "opencode"
    assert [rival["name"] for rival in found["rivals"]] == ["stir"]


def test_a_hooks_command_is_shown_without_its_secret(ws, cli):
    token = "ghp_" + "a1B2" * 9
    hook = [{"hooks": [{"type": "command", "command": f"notify --token {token}"}]}]
    ws.write(".claude/settings.json", {"hooks": {"SessionStart": hook}})
    out = cli("why", "SessionStart", ws).out
    assert "it runs `notify" in out and token not in out


def test_a_run_that_a_stand_in_answered_is_not_use(ws, cli):
    ws.skill("skills/mix")
    ws.config("")
    (ws / "runs").mkdir()
    for answerer, used in ((Answerer.PROVIDER, 0), (Answerer.STAND_IN, None)):
        (ws / "runs/run.jsonl").unlink(missing_ok=True)
        Tape(ws, "runs/run.jsonl", answerer).chat("Hello").turn("Hi.")
        assert by_host(cli, "mix", ws)["catalog"]["used"] == used


def test_a_skill_that_a_host_does_not_read_is_named_by_its_file(ws, cli):
    ws.skill("skills/fire")
    row = by_host(cli, "fire", ws)["codex"]
    assert row["reason"] == "Codex does not read skills/fire/SKILL.md"
