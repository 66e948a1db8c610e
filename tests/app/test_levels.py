import pytest

from shelfscope.app.panes.runs.browser import RunBrowser
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from tests.app.driver import running
from tests.runs.recorded import Tape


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
        await ui.press("m")
        await ui.sees("marked")
        await ui.press("down", "enter")
        await ui.sees("[Changes]", "Turn 0 against turn 0 of", "potter", "chemist")
        await ui.press("escape")
        await ui.sees("Fire the kiln.")
        await ui.press("up", "m")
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
