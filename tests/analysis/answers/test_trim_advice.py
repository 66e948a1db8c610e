"""`trim` advises only what the evidence supports, and what can be done as it is printed."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.analysis.answers.setups import history, plugin, transcript
from tests.analysis.answers.test_trim import apply, plan
from tests.helpers import jsonl
from tests.hosts import real

BASH = ("Bash", {})


def test_a_skill_that_is_newer_than_the_runs_is_not_unused(ws, home, cli):
    ws.skill(".claude/skills/old")
    shared = ws.skill("shared/linked")
    plugin(home, "kiln", ["blend"])
    home.write(".claude.json", {"mcpServers": {"shed": {"command": "x"}}})
    history(home, ws, BASH)
    assert sorted(plan(cli, ws)[0]["unused"]["names"]) == ["kiln", "old", "shed"]

    ws.skill(".claude/skills/new")
    (ws / ".claude/skills/linked").symlink_to(shared.parent)
    ws.write(".mcp.json", {"mcpServers": {"fresh": {"command": "x"}}})
    home.skill("market/kiln/skills/added")
    # The host rewrites this file at every start.
    os.utime(home / ".claude.json")
    found, cuts = plan(cli, ws)
    assert sorted(found["unused"]["names"]) == ["old", "shed"]
    assert {n for n, cut in cuts.items() if cut["too_early"]} == {"new", "linked", "fresh", "kiln"}
    assert re.search(r"^new +skill +too early", cli("trim", ws).out, re.MULTILINE)
    assert "too few runs" in cli("why", "new", ws).out
    assert "too few runs" not in cli("why", "old", ws).out


@pytest.mark.parametrize("days", [1, 4])
def test_a_few_runs_are_too_little_evidence(ws, home, cli, days):
    ws.skill(".claude/skills/old")
    history(home, ws, BASH, days=days)
    text = cli("trim", ws).out
    assert plan(cli, ws)[0]["unused"]["names"] == []
    assert "too little evidence" in text and "never" not in text and "was used" not in text


def test_many_runs_in_one_minute_are_too_little_evidence(ws, home, cli):
    ws.skill(".claude/skills/old")
    history(home, ws, BASH, days=8)
    for file in Path(home).rglob("*.jsonl"):
        file.write_text(re.sub(r"2026-01-\d\d", "2026-01-01", file.read_text()))
    found, _ = plan(cli, ws)
    assert (found["runs"], found["unused"]["names"]) == (8, [])


def test_a_built_in_command_is_no_use_of_a_skill_of_its_name(ws, home, cli):
    plugin(home, "kiln", ["status"])
    ws.skill(".claude/skills/cost")
    built_in = "<command-name>/status</command-name>\n<command-message>status</command-message>"
    skill = "<command-message>cost</command-message>\n<command-name>/cost</command-name>"
    transcript(home, ws, BASH, typed=built_in)
    transcript(home, ws, BASH, typed=skill, number=1)
    _, cuts = plan(cli, ws)
    assert (cuts["kiln"]["used"], cuts["cost"]["used"]) == (0, 1)


@pytest.mark.parametrize("flags", [(), ("--all",)])
def test_the_settings_for_all_unused_rows_are_printed_once(ws, home, cli, flags):
    for n in range(103):
        ws.skill(f".claude/skills/s{n}")
    history(home, ws, BASH)
    (line,) = [line for line in cli("trim", ws, *flags).out.splitlines() if "{" in line]
    assert len(json.loads(line.partition(": ")[2])["skillOverrides"]) == 103


@pytest.mark.parametrize(
    "text, sections",
    [
        ("# A\n````md\n```sh\n# no\n```\n````\n## B\nb\n", {"A": (1, 6), "B": (7, 8)}),
        ("# A\n~~~\n```\n# no\n~~~\n# B\nb\n", {"A": (1, 5), "B": (6, 7)}),
        ("# A\n<!--\n# no\n-->\n> # no\n- x\n  # no\n", {"A": (1, 7)}),
        ("A\r\n===\r\na\r\n\r\n  ## B ##\r\nb\r\n", {"A": (1, 4), "B": (5, 6)}),
        ("# A\na\rb\fc\n# A\nb\n# Empty\n", {"A": (1, 2), "A (line 3)": (3, 4)}),
    ],
)
def test_sections_are_those_of_markdown(ws, cli, text, sections):
    (ws / "CLAUDE.md").write_bytes(text.encode())
    assert {name: cut["how"] for name, cut in plan(cli, ws)[1].items()} == {
        f"CLAUDE.md: {title}": f"Delete lines {first} to {last} of CLAUDE.md"
        for title, (first, last) in sections.items()
    }


@real.needs_hosts
@pytest.mark.parametrize("host", ["claude-code", "gemini-cli", "opencode"])
def test_no_tool_that_reads_or_edits_is_offered_and_every_offer_has_an_effect(ws, home, host):
    cuts = real.shelfscope("trim", ws, "--host", host, "--ask", "--json").json["cuts"]
    tools = {cut["name"]: cut for cut in cuts if cut["kind"] == "tool"}
    needed = {"read", "edit", "write", "bash", "read_file", "replace", "write_file", "glob"}
    assert tools and needed.isdisjoint(map(str.lower, tools))
    for cut in tools.values():
        apply(cut)
    assert [part["name"] for part in real.ask(host, ws)["parts"] if part["name"] in tools] == []


def test_the_sub_agents_of_one_run_are_not_more_runs(ws, home, cli):
    ws.skill(".claude/skills/old")
    history(home, ws, BASH, days=6)
    parent, *others = sorted(Path(home).rglob("*.jsonl"))
    folder = parent.with_suffix("") / "subagents"
    folder.mkdir(parents=True)
    for n, file in enumerate(others):
        own = {"sessionId": parent.stem, "agentId": f"a{n}", "isSidechain": True}
        lines = [json.loads(line) | own for line in file.read_text().splitlines()]
        (folder / f"agent-a{n}.jsonl").write_text(jsonl(*lines))
        file.unlink()
    found, _ = plan(cli, ws)
    assert (found["runs"], found["unused"]["names"]) == (6, [])


def test_the_plan_names_its_host(ws, cli):
    ws.write("AGENTS.md", "Be kind.")
    assert "in Codex" in cli("trim", ws, "--host", "codex").out.splitlines()[0]


def test_a_section_names_the_files_that_go_with_it_or_take_its_place(ws, cli):
    ws.write("CLAUDE.md", "# Kiln\nSee @style.md\n")
    ws.write("style.md", "Be brief.")
    ws.write("AGENTS.md", "Sweep the floor. " * 50)
    out = cli("trim", ws, "--host", "claude-code").out
    assert "saves 0 tokens, and the model also loses style.md, but the model then gets" in out
    cuts = plan(cli, ws)[1]
    assert cuts["CLAUDE.md: Kiln"]["files_gained"] == ["AGENTS.md"]
    assert cuts["CLAUDE.md: Kiln"]["files_lost"] == ["style.md"]
    assert cuts["style.md"]["files_lost"] == cuts["style.md"]["files_gained"] == []


def test_the_plan_says_why_no_section_of_a_file_that_is_cut_off_saves_anything(ws, cli):
    ws.write("AGENTS.md", "".join(f"# Part {n}\n{'word ' * 4000}\n" for n in range(3)))
    assert "Codex cuts AGENTS.md off at line 4." in cli("trim", ws, "--host", "codex").out


def test_nothing_is_called_used_if_nothing_was_counted(ws, home, cli):
    ws.write("CLAUDE.md", "Be kind.")
    history(home, ws, BASH)
    assert "was used" not in cli("trim", ws).out
