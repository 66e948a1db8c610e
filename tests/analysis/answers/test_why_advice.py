"""`why` names the true cause, and a fix that works as it is printed."""

import json
import re
import sys

import pytest

from shelfscope.runs.model import Answerer
from tests.analysis.answers.test_why import by_host
from tests.helpers import SAMPLE
from tests.hosts import real
from tests.runs.recorded import Tape

LONG = "Weighs out a glaze from its recipe, and checks each material against the stock. " * 4
OLDER = ("--model", "claude-sonnet-4-5")


def crowd(ws, folder):
    for n in range(90):
        ws.skill(f"{folder}/s{n}", LONG.strip())
    ws.skill(f"{folder}/wordy", (LONG * 3).strip())


def row_of(cli, ws, name, host, *flags):
    (row,) = cli("why", name, ws, "--host", host, "--json", *flags).json["hosts"]
    return row


def follow_budget_advice(cli, ws, home, host):
    if host == "claude-code":
        crowd(ws, ".claude/skills")
        fix = row_of(cli, ws, "wordy", host, *OLDER)["fix"]
        setting, file = re.match(r"Set `(.*)` in (\S+)\. ", fix).groups()
        ws.write(file, f"{{{setting}}}")
    else:
        crowd(ws, ".agents/skills")
        described = "[features]\nomit_skill_descriptions = false\n"
        home.write(".codex/config.toml", described)
        fix = row_of(cli, ws, "wordy", host)["fix"]
        setting, file = re.match(r"Set `(.*)` under \[skills\] in ~/(\S+)\. ", fix).groups()
        home.write(file, f"{described}[skills]\n{setting}\n")
    assert "longest descriptions: wordy (959 characters), s" in fix
    return OLDER if host == "claude-code" else ()


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_the_budget_that_is_advised_is_enough(ws, home, cli, host):
    flags = follow_budget_advice(cli, ws, home, host)
    entries = cli("context", ws, "--host", host, "--json", *flags).json["entries"]
    assert {entry["status"] for entry in entries} == {"whole"}


@real.needs_hosts
@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_the_budget_that_is_advised_is_enough_for_the_real_host(ws, home, cli, host):
    flags = follow_budget_advice(cli, ws, home, host)
    assert {entry["status"] for entry in real.ask(host, ws, *flags)["entries"]} == {"whole"}


def test_the_budget_advice_names_the_setting_that_wins(ws, home, cli):
    crowd(ws, ".claude/skills")
    ws.write(".claude/settings.json", {"skillListingBudgetFraction": 0.002})
    assert "in .claude/settings.json." in row_of(cli, ws, "wordy", "claude-code")["fix"]
    assert "skillListingBudgetFraction" in cli("trim", ws).out
    home.write(".claude/settings.json", {"env": {"SLASH_COMMAND_TOOL_CHAR_BUDGET": "9000"}})
    fix = row_of(cli, ws, "wordy", "claude-code")["fix"]
    assert re.match(r"Set `SLASH_\w+` to \d+ under `env` in ~/.claude/settings.json", fix)


def test_the_size_limit_that_is_advised_for_the_catalog_is_enough(cli):
    (limit,) = re.findall(r"`ceiling = (\d+)`", by_host(cli, "deploy", SAMPLE)["catalog"]["fix"])
    assert (
        "The Catalog: skill deploy is one line"
        in cli("why", "deploy", SAMPLE, "--ceiling", limit).out
    )


def test_a_skill_that_is_installed_for_two_hosts_is_in_both(ws, cli):
    files = [ws.skill(f"{folder}/skills/mix") for folder in (".claude", ".agents")]
    for name in ("mix", *files):
        for host in ("claude-code", "gemini-cli", "opencode"):
            assert row_of(cli, ws, name, host)["status"] == "whole"
    assert "Link it" not in cli("why", "mix", ws).out + cli("check", ws, "--host", "codex").out
    (row,) = cli("hosts", ws, "--json").json["skills"]
    assert row["claude-code"]["status"] == row["gemini-cli"]["status"] == "whole"
    ws.skill(".agents/skills/mix", "Sieves a glaze.")
    assert row_of(cli, ws, "mix", "claude-code")["status"] == "whole"
    reason = row_of(cli, ws, files[1], "claude-code")["reason"]
    assert reason.endswith("its own .claude/skills/mix/SKILL.md differs")
    assert "OpenCode (predicted): skill mix is at risk" in cli("why", "mix", ws).out


@pytest.mark.parametrize(
    "folder, host, said, fix",
    [
        (".claude/skill", "claude-code", "meant .claude/skills, which Claude Code and OpenCode",
         "Move it to .claude/skills/mix/SKILL.md."),
        (".agent/skills", "codex", "meant .agents/skills, which Codex, Gemini CLI and OpenCode",
         "Move it to .agents/skills/mix/SKILL.md."),
        ("claude/skills", "claude-code", "meant .claude/skills", "Move it to .claude/skills/"),
        ("~/.claude/skill", "claude-code", "meant ~/.claude/skills", "Move it to ~/.claude/"),
        (".github/skills", "codex", "Only Copilot CLI reads .github/skills", "Link it"),
        ("web/.gemini/skills", "gemini-cli", "reads it when started in web", "Link it"),
    ],
)  # fmt: skip
def test_a_skill_in_a_folder_that_is_nearly_a_hosts(ws, home, cli, folder, host, said, fix):
    file = (home if folder.startswith("~") else ws).skill(f"{folder.removeprefix('~/')}/mix")
    for name in ("mix", file, file.parent, file.parent.parent):
        row = row_of(cli, ws, name, host)
        assert row["status"] == "left out" and said in row["reason"] and fix in row["fix"]


@pytest.mark.parametrize("name", ["", ".", "..", "*", "[m]ix"])
def test_a_pattern_or_a_dot_names_no_misplaced_skill(ws, cli, name):
    ws.skill(".claude/skill/mix")
    assert cli("why", name, ws).status == 1


def test_only_the_hosts_in_use_are_printed_unless_one_is_named(ws, home, cli):
    ws.skill(".claude/skills/mix")
    ws.write("AGENTS.md", "Fire slowly.\n")
    assert "Codex" in cli("why", "mix", ws).out
    home.write(".claude/settings.json", {})
    text = cli("why", "mix", ws).out
    assert "mix is in full" in text and not re.search("Codex|Gemini|OpenCode", text)
    text = cli("why", "mix", ws, "--host", "codex").out
    assert (
        text.startswith("Codex (predicted): skill mix is left out") and "Claude Code (" not in text
    )
    home.write(".gemini/settings.json", {})
    assert "Gemini CLI (predicted)" in cli("why", "mix", ws).out


def test_a_user_of_the_catalog_alone_is_told_of_no_host(ws, cli):
    ws.skill("skills/mix")
    text = cli("why", "mix", ws).out
    assert text.startswith("The Catalog: skill mix is one line") and "Codex" not in text


def test_a_tool_in_a_recording_has_its_source_its_use_and_its_failures(ws, cli):
    about = "Weighs one material on the scales in the shed."
    ws.write("agent.py", f'import os\n\n\ndef weigh(what):\n    """{about}"""\n')
    tools = [{"name": "weigh", "description": about, "input_schema": {"type": "object"}}, "sieve"]
    (ws / "runs").mkdir()
    chat = Tape(ws, "runs/run.jsonl").chat("Mix it", tools=tools)
    chat.turn("", [("weigh", {})] * 2).results(*["The scales are off"] * 2, is_error=True)
    chat.turn("", [("weigh", {})]).results("3 g").turn("Done.")
    found = cli("why", "weigh", ws, "--json").json
    (row,) = found["hosts"]
    assert (row["source"], row["line"], row["used"]) == (str(ws / "agent.py"), 4, 3)
    assert row["failures"] == [{"message": "The scales are off", "times": 2}]
    assert "--again" in found["try"] and about in row["text"]
    assert "fails 2 times: The scales are off" in cli("why", "weigh", ws / "runs/run.jsonl").out
    assert "used  0 times in 1 run" in cli("why", "sieve", ws).out
    assert "Close names: weigh" in cli("why", "wiegh", ws).err


def test_a_stand_ins_recording_gives_a_tools_definition_but_no_use(ws, cli):
    (ws / "runs").mkdir()
    Tape(ws, "runs/run.jsonl", Answerer.STAND_IN).chat("Mix it").turn("Done.")
    (row,) = cli("why", "weigh", ws, "--json").json["hosts"]
    assert (row["status"], row["used"]) == ("whole", None)


def test_a_shelf_that_cannot_be_read_is_not_said_to_lack_a_skill(ws, cli):
    ws.write(".sprawling/library/INDEX.toml", "format = 1\n")
    ws.write(".sprawling/CONFIG.toml", "[catalog.skills]\n")
    ws.write("shop/.sprawling/RULES.toml", 'reading_room = ["mix"]\n')
    text = cli("check", ws).out
    assert "INDEX.toml" in text and "not-on-a-shelf" not in text
    row = by_host(cli, "mix", ws)["catalog"]
    assert row["status"] == "at risk" and "cannot read the shelf" in row["reason"]
    assert "cannot read" in cli("why", "other", ws).err


def test_asking_prints_the_hosts_output_and_does_not_advise_asking(ws, cli, tmp_path):
    ws.write("opencode.json", {"mcp": {"notes": {"type": "local", "command": ["./notes"]}}})
    program = tmp_path / "bin/opencode"
    program.write_text("#!/bin/sh\necho Configuration is invalid\nexit 1\n")
    program.chmod(0o755)
    assert "Add --ask" in cli("why", "notes", ws).out
    done = cli("why", "notes", ws, "--ask")
    assert "Configuration is invalid" in done.err and "--ask" not in done.out + done.err
    assert "--ask" not in cli("why", "other", ws, "--ask").err


@pytest.mark.parametrize("command", [["runs"], ["why", "mix"], ["trim"]])
def test_the_catalogs_options_are_accepted_but_not_listed(ws, cli, command):
    ws.skill(".claude/skills/mix")
    assert not re.search(
        "--(mode|ceiling|ranking|building|connect|server)\\b", cli(command[0], "--help").out
    )
    done = cli(*command, ws, "--json", "--mode", "chat", "--ceiling", 900, "--connect")
    assert done.status == 0 and json.loads(done.out) is not None
    assert "--ceiling" in cli("list", "--help").out


def test_a_connected_tool_is_not_said_to_be_missing_from_a_host_with_its_server(ws, cli):
    server = {"command": sys.executable, "args": [str(SAMPLE / "servers/pager.py")]}
    ws.write(".mcp.json", {"mcpServers": {"other": {"command": "true"}, "pager": server}})
    ws.write(".gemini/settings.json", {"mcpServers": {"other": {"command": "true"}}})
    rows = {r["host"]: r for r in cli("why", "history", ws, "--connect", "--json").json["hosts"]}
    assert rows["claude-code"]["status"] == "at risk" and "--ask" in rows["claude-code"]["fix"]
    assert rows["gemini-cli"]["status"] == "left out"
    assert "means only that it is started" in cli("hosts", ws).out


@pytest.mark.parametrize(
    ("data", "cause"),
    [("# Kiln\n".encode("utf-16"), "UTF-16"), (b"<!-- Later. -->\n", "only comments")],
)
def test_an_instruction_file_with_no_text_to_send_is_not_blamed_on_settings(ws, cli, data, cause):
    ws.write("CLAUDE.md", data)
    row = row_of(cli, ws, "CLAUDE.md", "claude-code")
    assert row["status"] == "left out" and cause in row["reason"]


def test_a_file_that_only_another_host_imports_is_not_read(ws, cli):
    ws.write("CLAUDE.md", "See @style.md, and write to me@notes.md")
    ws.write("style.md", "Be brief.")
    ws.write("notes.md", "No import.")
    assert row_of(cli, ws, "style.md", "codex")["reason"] == "Codex does not read style.md"
    assert "notes.md" not in cli("context", ws, "--host", "claude-code").out


def test_the_fix_for_a_flat_skill_in_another_hosts_folder_works(ws, cli):
    text = "---\nname: flat\ndescription: Fires a kiln.\n---\nGo."
    ws.write(".claude/skills/flat.md", text)
    fix = row_of(cli, ws, "flat", "gemini-cli")["fix"]
    ws.write(re.fullmatch(r"Copy it to (.*)\.", fix)[1], text)
    assert row_of(cli, ws, "flat", "gemini-cli")["status"] == "whole"


@pytest.mark.parametrize(("host", "file"), [("codex", "AGENTS.md"), ("claude-code", "CLAUDE.md")])
def test_instructions_in_utf16_are_never_in_full(ws, cli, host, file):
    ws.write(file, "Be kind.\n".encode("utf-16"))
    row = row_of(cli, ws, file, host)
    assert row["status"] != "whole" and row["fix"] == "Save it as UTF-8."
    assert "UTF-16" in cli("check", ws, "--host", host).out
