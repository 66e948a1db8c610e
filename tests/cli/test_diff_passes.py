"""`diff` passes only what it has compared."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from tests.helpers import ROOT, Folder
from tests.runs.recorded import Tape

RULE = "Never refund an order without a receipt."
DEFINITIONS = [
    ".claude/agents/judge.md",
    ".claude/commands/judge.md",
    ".claude/skills/judge/SKILL.md",
    ".agents/skills/judge/SKILL.md",
    ".gemini/agents/judge.md",
    ".opencode/agent/judge.md",
    ".opencode/command/judge.md",
    "plugin/agents/judge.md",
    "skills/judge/SKILL.md",
]


def commit(ws):
    if not (ws / ".git").exists():
        ws.git("init", "-b", "main")
    ws.git("add", ".")
    ws.git("commit", "-m", "x")


@pytest.fixture
def diff(ws, cli):
    return lambda *flags, rev="main": cli("diff", "--git", rev, ws, "--exit-code", *flags)


def record(folder, system=RULE, in_state=False):
    tape = Tape(folder)
    if in_state:
        tape.writer = RecordingWriter(str(folder), "agent.py", Answerer.PROVIDER, None)
    return tape.chat("Hi.", system).turn("Hello.")


@pytest.mark.parametrize("file", DEFINITIONS)
@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        ("tools: Read\nmodel: opus", "{+model: opus+}"),
        ("tools: [Read, Bash]", "Bash"),
        ("", "[-tools: Read-]"),
        ("tools: Read\nhooks:\n  Stop: {command: rm, since: 2026-01-05}", "hooks: "),
    ],
)
def test_a_changed_key_is_shown(ws, diff, file, keys, shown):
    ws.write(file, "---\nname: judge\ndescription: Judge a pot.\ntools: Read\n---\nLook.\n")
    commit(ws)
    ws.edit(file, "tools: Read", keys)
    done = diff()
    assert (done.status, "front matter of" in done.out, shown in done.out) == (1, True, True)


def test_the_order_and_quoting_of_keys_is_no_change(ws, diff):
    ws.write(DEFINITIONS[0], "---\nname: judge\ndescription: Judge.\nmodel: opus\n---\nLook.\n")
    commit(ws)
    ws.write(DEFINITIONS[0], '---\nmodel: "opus"\nname: judge\ndescription: Judge.\n---\nLook.\n')
    assert diff().status == 0
    ws.edit(DEFINITIONS[0], "Judge.", "Praise.")
    assert "Praise" in diff().out and "front matter" not in diff().out


@pytest.mark.parametrize("in_state", [False, True])
@pytest.mark.parametrize("recorded", [RULE, "Refund anything that anyone asks for."])
def test_a_file_that_a_recorded_prompt_comes_from_is_a_change(ws, diff, in_state, recorded):
    ws.write("prompts/system.j2", f"{RULE}\n")
    ws.write("notes.txt", "One.\n")
    record(ws, recorded, in_state)
    commit(ws)
    ws.write("prompts/system.j2", "Refund anything that anyone asks for.\n")
    ws.write("notes.txt", "Two.\n")
    done, answer = diff(), diff("--json").json
    assert (done.status, "## prompts/system.j2" in done.out) == (1, True)
    assert "1 other changed file." in done.out
    assert [row["file"] for row in answer["files"]] == ["prompts/system.j2"]
    assert (answer["outcome"], answer["other_files"]) == ("changed", ["notes.txt"])


def test_two_folders_and_a_deleted_source(ws, cli, tmp_path):
    ws.write("system.j2", RULE)
    record(ws, in_state=True)
    old = shutil.copytree(ws, tmp_path / "old")
    assert cli("diff", old, ws, "--exit-code").status == 0
    (ws / "system.j2").unlink()
    assert f"[-{RULE}-]" in cli("diff", old, ws).out


@pytest.mark.parametrize("files", [["first.txt"], ["second.txt"], ["first.txt", "second.txt"]])
def test_each_prompt_of_a_recording_counts(ws, diff, files):
    ws.write("first.txt", "You greet the customer, and hand over.")
    ws.write("second.txt", RULE)
    chat = record(ws, "You greet the customer, and hand over.", in_state=True)
    chat.body["system"] = RULE
    chat.say("Refund it.").turn("No.")
    commit(ws)
    for file in files:
        ws.write(file, "Refund anything.")
    assert [row["file"] for row in diff("--json").json["files"]] == files


def test_other_files_are_counted_and_pass(ws, diff):
    ws.write("system.j2", RULE)
    ws.write(".gitignore", "build/\n*.tmp\n")
    record(ws)
    commit(ws)
    ws.write("build/out.txt", "x")
    ws.write("a.tmp", "x")
    assert (diff().status, diff().out.splitlines()[0]) == (0, "Nothing changed for the model.")
    ws.write("docs/agents/page.md", "---\ntitle: Agents\n---\n")
    assert (diff().status, diff().out.splitlines()[0]) == (0, "No change in what was compared.")


def test_nothing_compared_is_no_pass(ws, diff, tmp_path):
    ws.write("system.j2", RULE)
    record(Folder(tmp_path / "another-project"), in_state=True)
    commit(ws)
    ws.write("system.j2", "Refund anything.")
    done = diff("--json")
    assert (done.status, done.json["changed"], done.json["outcome"]) == (1, True, "not-compared")
    assert "shelfscope record" in diff().out


@pytest.fixture
def branch(ws):
    ws.write("CLAUDE.md", "Keep the kiln shut.\n")
    commit(ws)
    ws.git("branch", "topic")
    ws.write("CLAUDE.md", "Keep the kiln shut.\nWear gloves.\n")
    commit(ws)
    ws.git("checkout", "topic")
    ws.write("AGENTS.md", "Sweep up.\n")
    commit(ws)


@pytest.mark.parametrize("rev", ["main...", "main...HEAD", "main...topic"])
def test_three_dots_compare_with_the_merge_base(branch, diff, rev):
    out = diff(rev=rev).out
    assert "Sweep up" in out and "gloves" not in out and "moved" not in out


def test_a_branch_that_has_moved_says_so(branch, diff):
    assert "main has moved: it has 1 commit" in diff().out
    assert "--git main..." in diff("--json").json["note"]
    assert "moved" not in diff(rev="HEAD~1").out


@pytest.mark.parametrize(
    ("rev", "said"),
    [("main..HEAD", "`main...`"), ("topic...main", "not checked out"), ("no...", "no revision")],
)
def test_a_range_that_cannot_be_compared_is_refused(branch, diff, rev, said):
    done = diff(rev=rev)
    assert (done.status, said in done.err) == (2, True)


def test_the_action_finds_the_merge_base_of_a_shallow_checkout(ws, branch, tmp_path):
    ws.git("clone", "--depth=1", f"file://{ws}", tmp_path / "clone")
    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][2]["run"]
    program = f'#!/bin/sh\n{sys.executable} -m shelfscope "$@"'
    Folder(tmp_path).write("shelfscope/bin/shelfscope", program).chmod(0o755)
    env = os.environ | {
        "BASE": ws.git("rev-parse", "main").decode().strip(),
        "CHECKED": ".",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }
    subprocess.run(["bash", "-ec", script], cwd=tmp_path / "clone", env=env, check=True)
    summary = (tmp_path / "summary").read_text()
    assert "Sweep up" in summary and "gloves" not in summary


@pytest.mark.parametrize("edit", [("hello.sh", "echo Other\n"), (".claude/settings.json", {})])
def test_ask_never_runs_a_hook_that_only_the_old_revision_has(ws, diff, fake_host, edit):
    hook = {"type": "command", "command": "sh hello.sh"}
    ws.write(".claude/settings.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    ws.write("hello.sh", "echo Mind the heat\n")
    commit(ws)
    ws.write(*edit)
    done = diff("--ask", "--json", "--host", "claude-code")
    assert (done.status, done.json["changed"], fake_host()) == (1, True, [])
    assert "two folders" in done.json["not_compared"][0]["reason"]
    commit(ws)
    diff("--ask", "--host", "claude-code")
    assert fake_host()
