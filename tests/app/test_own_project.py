"""The loop in a project that is less tidy than the sample: no skills, long lines, CRLF."""

import os
import re
import shutil
from argparse import Namespace

from shelfscope.analysis.edits.edited_turn import EditedTurn
from shelfscope.app.panes.runs.loop.edit_rows import request_diff_rows
from shelfscope.app.panes.runs.prompt_view import CAUSE
from shelfscope.cli.commands.screen import _start
from shelfscope.runs.recordings.folder import new_path
from tests.app.driver import running
from tests.app.test_loop import RULES, demo, line_with, open_the_bad_turn
from tests.runs.recorded import Tape


def add_a_recording(sample, project):
    file = new_path(str(project), "0123abcd")
    os.makedirs(os.path.dirname(file), exist_ok=True)
    shutil.copy(sample / "runs/support.jsonl", file)


async def test_a_project_with_only_recordings_opens_on_its_runs(sample, tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    async with running(project, (80, 24)) as ui:
        await ui.sees("No skills or tools here yet", "shelfscope record --")
    add_a_recording(sample, project)
    async with running(project, (80, 24)) as ui:
        await ui.until(lambda: ui.app.pane.name == "runs")
        await ui.press("1")
        await ui.sees("No skills or tools here yet")


async def test_a_project_with_skills_opens_on_the_catalog_although_it_has_recordings(sample):
    add_a_recording(sample, sample / ".")
    async with running(sample / "skills/..") as ui:
        await ui.settles()
        assert ui.app.pane.name == "resident"


async def test_the_cursor_stays_on_its_line_when_the_lines_above_wrap_anew(sample):
    async with demo(sample) as ui:
        await open_the_bad_turn(ui)
        prompt = ui.app.pane.run_view.panel.prompt
        await ui.pilot.resize_terminal(60, 24)
        await ui.until(lambda: any(row.piece for row in prompt.items))
        assert prompt.source == (str(sample / RULES), 7)
        await ui.press("down")
        assert prompt.current.piece == 1
        await ui.pilot.resize_terminal(140, 40)
        await ui.until(lambda: not prompt.current.piece)
        assert prompt.source == (str(sample / RULES), 7)


async def test_all_of_a_cause_that_wraps_is_in_view(sample):
    async with demo(sample, (64, 30)) as ui:
        await open_the_bad_turn(ui)
        await ui.pilot.resize_terminal(64, 22)
        await ui.press("home", "W")
        await ui.sees(CAUSE, "0/10 (0% to 28%)", "away.")
        assert "If an order" in line_with(ui, CAUSE)


def test_a_diff_shows_a_carriage_return_only_if_it_changed():
    def diff(old, new):
        edited = EditedTurn({"system": old}, {"system": new}, [], "", [], "", None)
        return str([row.text for row in request_diff_rows(edited, str) if hasattr(row, "lead")])

    assert "\\r" not in diff("Be brief.\r\nBye.\r\n", "Be kind.\r\nBye.\r\n")
    assert "\\r" in diff("Be brief.\r\nBye.\r\n", "Be brief.\nBye.\r\n")


def test_only_a_notes_warnings_are_caveats():
    def caveats(note, is_remembered):
        return EditedTurn({}, {}, [], note, [], "", None, is_remembered).caveats

    assert caveats("The sources are known.", True) == ""
    assert caveats("The sources are known. One is lost.", True) == "One is lost."
    assert caveats("No source is known.", False) == "No source is known."


def test_a_recording_that_is_newer_than_the_hosts_last_run_opens_on_runs(ws, home, monkeypatch):
    def opening():
        flags = dict.fromkeys(("mode", "ceiling", "ranking", "building", "host", "model"))
        start = _start(Namespace(**flags, connect=False, server=[], paths=[]), (str(ws),), None)
        return start.host, start.pane

    monkeypatch.chdir(ws)
    transcript = home / f".claude/projects/{re.sub('[^A-Za-z0-9]', '-', str(ws))}/a.jsonl"
    home.write(transcript, "")
    os.utime(transcript, (1000, 1000))
    assert opening() == ("claude-code", "resident")
    Tape(ws).chat("Hello.").turn("Hi.")
    assert opening() == ("claude-code", "runs")
    os.utime(ws / "run.jsonl", (500, 500))
    assert opening() == ("claude-code", "resident")
