import re
import threading
from pathlib import Path

import pytest

from shelfscope.app.panes.runs.browser import RunBrowser
from shelfscope.runs.library import files
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from tests.app.driver import running
from tests.helpers import RUN, jsonl
from tests.runs.recorded import Tape
from tests.runs.test_show import said, turn
from tests.runs.test_verdict import two_requests


def record(folder, name, message, system="You are a potter.", hours=0):
    tape = Tape(folder, name)
    tape.clock += hours * 3_600_000
    chat = tape.chat(message, system)
    chat.turn(calls=[("weigh", {})]).results("Two kilos.")
    chat.turn(calls=[("weigh", {"again": True})]).results("Three kilos.").turn(f"Done: {name}")
    return tape.path


@pytest.fixture
def pottery(ws):
    record(ws, "clay.jsonl", "Weigh the clay.", hours=2)
    record(ws, "glaze.jsonl", "Mix a glaze.", "You are a chemist.", hours=1)
    record(ws, "kiln.jsonl", "Fire the kiln.")
    return ws


def footer(ui):
    return ui.screen.splitlines()[-1]


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_enter_opens_the_run_under_the_cursor_and_esc_returns_to_its_row(pottery, size):
    async with running(pottery, size, pane="runs") as ui:
        pane = ui.app.pane
        await ui.sees("Weigh the clay.", "Mix a glaze.", "Fire the kiln.")
        await ui.press("down")
        await ui.settles()
        assert pane.found.run is None and "v view" not in footer(ui)
        await ui.press("enter")
        await ui.sees("Done: glaze.jsonl", "v view", "esc back")
        assert "Fire the kiln." not in ui.screen and "open" not in footer(ui)
        assert pane.run_view.size.width == size[0]
        await ui.press("f", *"kilos", "escape")
        assert pane.run_view.display
        await ui.press("escape")
        await ui.sees("Fire the kiln.")
        await ui.until(lambda: pane.found.run is None)
        assert pane.browser.current.about == "Mix a glaze."


async def test_the_run_before_is_never_shown_in_place_of_the_one_that_was_opened(pottery):
    async with running(pottery, pane="runs") as ui:
        await ui.open_run("Weigh")
        await ui.press("x")
        pane = ui.app.pane
        pane.show_run(lambda run: run.about.startswith("Fire"))
        assert pane.run_view.found.run is None
        await ui.sees("Done: kiln.jsonl")
        await ui.press("escape")
        await ui.sees("Mix a glaze.")
        assert pane.browser.current.about == "Fire the kiln."


async def test_a_run_given_as_a_path_opens_and_esc_stays_on_the_table(pottery):
    async with running(pottery / "kiln.jsonl", pane="runs") as ui:
        await ui.sees("Done: kiln.jsonl")
        await ui.press("escape")
        await ui.until(lambda: ui.app.pane.found.run is None)
        await ui.sees("PROBLEMS", "Fire the kiln.")


async def test_a_file_of_several_runs_opens_on_the_table(ws):
    tape = Tape(ws)
    tape.chat("Weigh the clay.").turn("Two kilos.")
    tape.chat("Fire the kiln.").turn("Lit.")
    async with running(tape.path, pane="runs") as ui:
        await ui.sees("PROBLEMS", "Weigh the clay.", "Fire the kiln.")


async def test_a_hit_opens_its_run_at_its_call(pottery):
    async with running(pottery, pane="runs") as ui:
        pane = ui.app.pane
        await ui.sees("Fire the kiln.")
        pane.browser.post_message(RunBrowser.Opened(pane.found.rows[2].run.identity, 1, 1))
        await ui.sees("Done: kiln.jsonl")
        panel = pane.run_view.panel
        assert panel.turn == 1 and panel.timeline.call is pane.found.run.calls[1]


async def test_a_run_marked_in_the_table_is_compared_with_the_next_that_is_opened(pottery):
    async with running(pottery, pane="runs") as ui:
        await ui.sees("Fire the kiln.")
        await ui.press("space")
        await ui.sees("marked")
        await ui.press("down", "enter")
        await ui.sees("[Changes]", "Turn 0 against turn 0 of", "potter", "chemist")
        await ui.press("escape")
        await ui.sees("Fire the kiln.")
        await ui.press("up", "space")
        await ui.until(lambda: "marked" not in ui.screen)


async def test_a_run_that_is_deleted_while_open_gives_way_to_the_table(pottery):
    async with running(pottery, pane="runs") as ui:
        await ui.open_run("Mix")
        (pottery / "glaze.jsonl").unlink()
        await ui.sees("PROBLEMS", "Fire the kiln.")
        assert not ui.app.pane.run_view.display


async def test_under_a_host_the_table_has_every_agents_runs(pottery):
    async with running(pottery, pane="runs", host="codex") as ui:
        await ui.sees("Weigh the clay.", "Fire the kiln.")


async def test_w_lists_the_runs_of_all_folders(ws, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    tape = Tape(other)
    tape.writer = RecordingWriter(str(other), "agent.py", Answerer.PROVIDER)
    tape.chat("Sweep the yard.").turn("Swept.")
    async with running(ws, pane="runs") as ui:
        await ui.sees("No runs yet in this folder")
        await ui.press("w")
        await ui.sees("PROBLEMS", "Sweep the yard.")
        await ui.press("w")
        await ui.sees("No runs yet in this folder")


async def test_a_sub_agent_opens_as_a_run_and_esc_returns_to_the_call_that_started_it(ws):
    async with running(two_requests(ws), pane="runs") as ui:
        view = ui.app.pane.run_view
        await ui.sees("R opens 1 sub-agent", "R related")
        parent = view.found.run
        view.panel.go_to(2, 0)
        await ui.press("R")
        await ui.sees("Open a related run")
        await ui.press("enter")
        await ui.until(lambda: view.found.run and view.found.run.parent == parent.id)
        await ui.sees("sub-agent · ")
        await ui.press("escape")
        await ui.until(lambda: view.found.run and view.found.run.identity == parent.identity)
        assert view.panel.turn == 2 and view.panel.timeline.call.name == "Task"
        await ui.press("escape")
        await ui.until(lambda: not view.display)


async def test_going_to_the_parent_and_back_does_not_pile_up_steps_for_esc(ws):
    async with running(two_requests(ws), pane="runs") as ui:
        view = ui.app.pane.run_view
        await ui.sees("R opens 1 sub-agent")
        await ui.press("R", "enter")
        await ui.until(lambda: view.found.run and view.found.run.parent)
        await ui.press("R")
        await ui.sees("parent  ")
        await ui.press("enter")
        await ui.sees("R opens 1 sub-agent")
        await ui.press("escape")
        await ui.until(lambda: not view.display)


async def test_leaving_a_folded_run_puts_the_cursor_on_the_row_that_it_is_folded_into(ws):
    two_requests(ws)
    record(ws, "new.jsonl", "Weigh the clay.", hours=10_000)
    async with running(ws, pane="runs") as ui:
        pane = ui.app.pane
        await ui.until(lambda: pane.show_run(lambda run: run.parent))
        await ui.sees("sub-agent · ", "R related")
        await ui.press("escape")
        await ui.until(lambda: not pane.run_view.display)
        assert pane.browser.current.about == "Fire the kiln."


async def test_a_run_that_is_being_recorded_grows_on_both_levels(pottery):
    chat = Tape(pottery, "live.jsonl").chat("Trim the foot.").turn("Trimming.")
    async with running(pottery, pane="runs") as ui:
        await ui.sees("Trim the foot.")
        chat.say("Go on.").turn(calls=[("weigh", {})]).results("No scale.", is_error=True)
        chat.turn("It failed.")
        await ui.sees("weigh failed")
        await ui.open_run("Trim")
        record(pottery, "newer.jsonl", "Wedge the clay.", hours=5)
        chat.say("Again.").turn("Trimmed at last.")
        await ui.sees("Trimmed at last.")
        await ui.press("escape")
        await ui.sees("Wedge the clay.")
        assert ui.app.pane.browser.current.about == "Trim the foot."


async def test_the_open_run_has_the_tables_title_and_says_where_its_cost_comes_from(ws):
    opening = "You have a new ticket from the shop's queue. Read it with care and answer it.\n\n"
    for n, ask in enumerate(["Mend my mug.", "Where is my vase?", "Refund the teapot."] * 2):
        record(ws, f"{n}.jsonl", opening + ask, hours=n)
    async with running(ws, pane="runs") as ui:
        await ui.sees("Mend my mug.")
        await ui.press("enter")
        view = ui.app.pane.run_view
        await ui.until(lambda: view.found.report)
        assert str(view.title_line.content).startswith("Refund the teapot. ")
        await ui.press("D")
        await ui.sees(view.found.report.price_note()[:40])


async def test_a_listed_run_opens_while_other_files_are_still_being_read(ws, monkeypatch):
    for n in range(12):
        record(ws, f"{n}.jsonl", f"Weigh pot {n}.", hours=n)
    read_once, has_opened, is_let_go = files.read_once, threading.Event(), threading.Event()
    readers = set()

    def read_when_allowed(*arguments):
        """Each thread reads one file after the run is opened, and the others at the end."""
        reader = threading.get_ident()
        (is_let_go if reader in readers else has_opened).wait(30)
        readers.add(reader)
        return read_once(*arguments)

    monkeypatch.setattr(files, "read_once", read_when_allowed)
    monkeypatch.setattr("shelfscope.live.run_follower._PROGRESS_EVERY", 0)
    monkeypatch.setattr("shelfscope.live.run_follower._PROGRESS_FACTOR", 0)
    async with running(ws, pane="runs") as ui:
        pane = ui.app.pane
        try:
            await ui.sees("reading", "Weigh pot")
            file = Path(pane.browser.current.file).name
            await ui.press("enter")
            await ui.until(lambda: pane.run_view.display)
            has_opened.set()
            await ui.sees(f"Done: {file}")
            await ui.press("right")
            assert pane.found.progress and len(pane.found.rows) < 10
        finally:
            is_let_go.set()
            has_opened.set()
        await ui.until(lambda: pane.run_view.found.report)
        assert len(pane.found.rows) == 12 and pane.run_view.panel.turn == 1


async def test_the_table_has_a_hosts_runs_and_the_recordings_as_plain_runs_does(pottery, home, cli):
    folder = re.sub("[^A-Za-z0-9]", "-", str(pottery.path))
    lines = jsonl(said(1, "Tidy the shelves.", cwd=str(pottery.path)), turn(2))
    home.write(f".claude/projects/{folder}/{RUN}.jsonl", lines)
    listed = [run["run"] for run in cli("runs", pottery, "--json").json]
    async with running(pottery, pane="runs") as ui:
        await ui.sees("Tidy the shelves.", "Fire the kiln.")
        assert [row.run.id for row in ui.app.pane.found.rows] == listed
