"""A record with no `sources` lines gets its old files from git's history."""

import os
import subprocess

import pytest

from shelfscope.analysis.edits.edited_turn import edited_turn
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.sources.file_cache import FileCache
from tests.runs.recorded import Tape, read

RULES = "You are the assistant of a pottery shop.\nIf an order is damaged, close it out at once.\n"
FIXED = RULES.replace("close it out", "replace it")


def git(folder, *args, date="2020-01-01T00:00:00Z"):
    env = os.environ | {"GIT_COMMITTER_DATE": date}
    name = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *name, *args], cwd=folder, env=env, check=True, capture_output=True)


@pytest.fixture
def run(tmp_path):
    (tmp_path / "rules.md").write_text(RULES)
    tape = Tape(tmp_path)
    tape.chat("My mug broke", system=RULES).turn("Sorry.")
    return read(tape.path)[0]


def edited(run, **options):
    return edited_turn(run, 0, HostEnvironment(run.workspace, FileCache()), **options)


@pytest.mark.parametrize("kept_in", ["index", "HEAD", "an earlier commit"])
def test_an_edit_is_found_wherever_git_has_the_old_file(run, tmp_path, kept_in):
    git(tmp_path, "init")
    git(tmp_path, "add", "rules.md")
    if kept_in != "index":
        git(tmp_path, "commit", "-m", "Add the rules")
    (tmp_path / "rules.md").write_text(FIXED)
    if kept_in == "an earlier commit":
        git(tmp_path, "commit", "-am", "Fix the rule", date="2090-01-01T00:00:00Z")
    found = edited(run)
    assert (found.recorded["system"], found.body["system"]) == (RULES, FIXED)
    assert [edit[:3] for edit in found.edits] == [("rules.md", 2, True)]
    assert found.files == [str(tmp_path / "rules.md")]
    assert found.fork_command == f"shelfscope record --fork {run.id[:8]}@0 -- COMMAND"
    assert "does not remember" in found.note
    assert not edited(run, with_git=False).edits


def test_a_change_from_before_the_run_is_no_edit(run, tmp_path):
    git(tmp_path, "init")
    (tmp_path / "rules.md").write_text(FIXED)
    git(tmp_path, "add", "rules.md")
    git(tmp_path, "commit", "-m", "Add the rules")
    (tmp_path / "rules.md").write_text(RULES)
    assert edited(run).edits == []


def test_without_git_the_note_says_that_edits_are_not_known(run, tmp_path):
    (tmp_path / "rules.md").write_text(FIXED)
    found = edited(run)
    assert found.body == found.recorded
    assert "edits since the run are not known" in found.note
