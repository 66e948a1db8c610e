"""`show` marks the lines that were edited since a run, and `diff RUN@N .` shows the edits."""

import json
import subprocess
import sys

import pytest

from shelfscope.analysis.runs.turn_context import turn_context
from tests.runs.recorded import Tape
from tests.runs.test_remembered_sources import AGENT, FIXED, RULES, env, make_shop, record
from tests.runs.test_sources_from_history import git


@pytest.fixture
def shop(tmp_path):
    return make_shop(tmp_path)


def shelfscope(folder, *args):
    command = [sys.executable, "-m", "shelfscope", *args]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def marks(run, folder, name):
    parts = turn_context(run, 0, env(folder)).parts
    own = [part for part in parts if part.source == str(folder / name)]
    return [(part.line, part.edited, part.line_today) for part in own]


def test_only_the_edited_line_is_marked_though_a_note_quotes_it(shop):
    (run,) = record(shop)
    assert marks(run, shop, "rules.md") == [(1, False, None)]
    (shop / "NOTES.md").write_text(RULES)
    (shop / "rules.md").write_text(FIXED.replace("Never", "Always") + "Be brief.\n")
    assert marks(run, shop, "rules.md") == [(1, False, None), (2, True, None)]
    (shop / "rules.md").write_text(FIXED.replace("Never", "Be brief.\nNever"))
    assert marks(run, shop, "rules.md") == [(1, False, None), (2, True, None), (3, False, 4)]
    margins = [
        x.split("│")[0].strip()
        for x in shelfscope(shop, "show", "run.jsonl@0", "--text").splitlines()
    ]
    assert [margin for margin in margins if "(edited)" in margin] == ["rules.md:2 (edited)"]
    (shop / "rules.md").unlink()
    assert {is_edited for _, is_edited, _ in marks(run, shop, "rules.md")} == {True}


def test_a_tool_is_marked_when_its_description_is_edited(shop):
    (run,) = record(shop)
    (shop / "agent.py").write_text(AGENT.replace("Weigh a pot", "Weigh a vase"))
    assert marks(run, shop, "agent.py") == [(3, True, None)]


def test_a_hosts_instructions_and_skills_are_marked(shop):
    (shop / "rules.md").rename(shop / "CLAUDE.md")
    skill = shop / ".claude/skills/glaze/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: glaze\ndescription: Mix a glaze for stoneware.\n---\nStir.\n")
    said = (
        "<system-reminder>\nThe following skills are available for use with the Skill tool:\n\n"
        "- glaze: Mix a glaze for stoneware.\n</system-reminder>\n"
        f"Contents of {shop}/CLAUDE.md (project instructions):\n\n{RULES}"
    )
    (run,) = record(shop, lambda tape: tape.chat(said).turn("Hi", host="claude-code"))
    (shop / "CLAUDE.md").write_text(FIXED)
    assert [line for line, is_edited, _ in marks(run, shop, "CLAUDE.md") if is_edited] == [2]
    skill.write_text(skill.read_text().replace("Stir", "Shake"))
    assert marks(run, shop, ".claude/skills/glaze/SKILL.md") == [(3, False, None)]
    skill.write_text(skill.read_text().replace("stoneware", "porcelain"))
    assert marks(run, shop, ".claude/skills/glaze/SKILL.md") == [(3, True, None)]


@pytest.mark.parametrize("is_remembered", [True, False])
def test_show_and_diff_give_the_edits_since_the_run(shop, is_remembered):
    if is_remembered:
        record(shop)
    else:
        git(shop, "init")
        git(shop, "add", ".")
        Tape(shop).chat("My mug broke", RULES).turn("Sorry.")
    (shop / "rules.md").write_text(FIXED)
    parts = json.loads(shelfscope(shop, "show", "run.jsonl@0", "--json"))["parts"]
    edited = [(part["source"], part["line"]) for part in parts if part["edited"]]
    assert edited == [(str(shop / "rules.md"), 2)]
    found = json.loads(shelfscope(shop, "diff", "run.jsonl@0", ".", "--json"))
    assert found["edits"] == [{"file": "rules.md", "line": 2, "applied": True, "reason": ""}]
    assert found["outcome"] == "changed"
    assert bool(found["not_compared"]) != is_remembered
    assert "replace" in shelfscope(shop, "diff", "run.jsonl@0", ".")


def test_a_diff_of_recordings_names_the_line_that_was_edited(shop):
    record(shop)
    (shop / "rules.md").write_text(FIXED)
    assert shelfscope(shop, "diff", "run.jsonl@0", ".").startswith("## rules.md:2 · system prompt")
    (shop / "run.jsonl").rename(shop / "old.jsonl")
    record(shop, lambda tape: tape.chat("My mug broke", FIXED).turn("Sorry."))
    for sides in (("old.jsonl", "run.jsonl"), ("run.jsonl@0", "old.jsonl@0")):
        assert "## rules.md:2 · system prompt\n" in shelfscope(shop, "diff", *sides)


def test_a_removed_line_is_named_as_it_was_in_the_older_recording(shop):
    record(shop)
    (shop / "run.jsonl").rename(shop / "old.jsonl")
    first_line = RULES.splitlines(keepends=True)[0]
    (shop / "rules.md").write_text(first_line)
    record(shop, lambda tape: tape.chat("My mug broke", first_line).turn("Sorry."))
    assert "## rules.md:2 · system prompt\n" in shelfscope(shop, "diff", "old.jsonl", "run.jsonl")
