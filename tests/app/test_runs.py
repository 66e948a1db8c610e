import os

import pytest

from shelfscope.app.screens.reader import Reader
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from tests.app.driver import running
from tests.runs.recorded import Tape


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_the_verdict_leads_to_the_turn_and_its_three_views(sample, size, monkeypatch):
    edited = []
    monkeypatch.setattr(
        "shelfscope.app.panes.runs.loop.controller.edit", lambda app, *at: edited.append(at)
    )
    async with running(sample, size) as ui:
        await ui.open_run("Triage")
        await ui.sees("Triage the open issues.", "One read_file of build.log", "k ┤", "!")
        panel = ui.app.pane.run_view.panel
        assert panel.timeline.size.height >= 10 and not ui.app.list.display
        await ui.sees("Have the tool return less", "read again 31%")
        await ui.press("g", "down", "down", "down", "down", "enter")
        await ui.sees("[Changes]", "Turn 20 against turn 19", "- Time: 12:00", "+ Time: 12:01")
        await ui.press("v", "v")
        await ui.sees("[Prompt]", "agent/agent.py:22", "changed", "+ 6 tools")
        await ui.press("f", *"time:", "enter", "down", "e")
        await ui.until(lambda: edited)
        assert edited == [(str(sample / "agent/agent.py"), 22)] and "triage bot" not in ui.screen
        await ui.press("escape", "space", "right", "right", "v")
        await ui.sees("Turn 22 against turn 20")


async def test_a_step_is_read_whole_and_sub_agents_unfold(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with running(sample) as ui:
        await ui.open_run("Triage")
        await ui.sees("R opens 1 sub-agent", "carried")
        await ui.press("g", "down", "enter", "enter")
        await ui.until(lambda: isinstance(ui.app.screen, Reader))
        assert "compiled module 499" in ui.app.screen.page.plain
        await ui.press("escape", "right", "down", "down", "enter")
        await ui.sees("│   ok         read_file cart.py")
        await ui.press("n")
        await ui.sees("- return paid+returned", "+ return paid - returned")
        await ui.press("H")
        await ui.sees("Wrote")
        (page,) = tmp_path.glob("run-*.html")
        assert "cart.py" in page.read_text("utf-8")
        await ui.press("R", "enter")
        await ui.sees("sub-agent · Find where", "3 turns")


async def test_no_key_leads_to_an_error_on_a_run_with_no_prompt(sample):
    async with running(sample / "runs/ledger", (80, 24), pane="runs") as ui:
        await ui.sees("Release 2.4.0")
        await ui.press("n", "v")
        await ui.sees("holds calls, but no prompt")
        await ui.press("e", "right", "z", "v", "space", "g")
        await ui.sees("no such turn in the marked run")
        assert [each for each in ui.app._notifications if each.severity == "error"] == []


async def test_a_new_recording_is_followed_live_until_the_user_reads_another(ws):
    def recording():
        tape = Tape(ws, f"../{os.urandom(4).hex()}.jsonl")
        tape.writer = RecordingWriter(str(ws), "agent.py", Answerer.PROVIDER)
        return tape

    async with running(ws) as ui:
        await ui.press("5")
        await ui.sees("No runs yet")
        chat = recording().chat("Weigh the clay.").turn("Two kilos.")
        await ui.sees("Two kilos.")
        await ui.press("end")
        chat.say("And the glaze?").turn("One kilo.")
        await ui.sees("One kilo.", "2 turns")
        later = recording()
        later.clock += 10**6
        later.chat("Fire the kiln.").turn("Lit.")
        await ui.until(lambda: len(ui.app.pane.found.rows) == 2)
        assert "One kilo." in ui.screen
        await ui.press("escape")
        await ui.sees("Fire the kiln.", "Weigh the clay.")
