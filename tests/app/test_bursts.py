"""Keys that arrive together, as over a slow link. The pilot would wait between them."""

import asyncio

from textual import events

from shelfscope.app.panes.runs import RunsPane
from shelfscope.app.screens.choice import Choice
from shelfscope.app.screens.question import Question
from tests.app.driver import running


async def burst(ui, *keys):
    for key in keys:
        ui.app.post_message(events.Key(key, key if len(key) == 1 else None))
    await ui.pilot.pause(0.1)


async def test_a_key_acts_where_the_focus_was_when_it_was_typed(ws):
    ws.skill("first")
    ws.skill("second")
    async with running(ws) as ui:
        await ui.sees("╭─ skill first ")
        await burst(ui, "j", "3")
        await ui.sees("╭─ skill second ", "╭─ describe")


async def test_a_second_enter_does_not_answer_a_closed_dialog(ws):
    async with running(ws) as ui:
        answers = []
        for dialog in (Choice("Which?", ["this", "that"]), Question("server", "Sure?", {})):
            await ui.app.push_screen(dialog, answers.append)
            await ui.until(lambda: ui.app.focused)
            await burst(ui, "enter", "enter")
            await ui.until(lambda: len(ui.app.screen_stack) == 1)
        assert answers == [0, {}]


async def test_a_second_enter_does_not_run_the_palettes_command_again(ws):
    async with running(ws) as ui:
        await ui.press("ctrl+p", *"light theme")
        await ui.until(lambda: len(ui.app.screen.picker.items) == 1)
        await burst(ui, "enter", "enter")
        await ui.until(lambda: not ui.app.current_theme.dark)
        assert len(ui.app.screen_stack) == 1 and not ui.app.current_theme.dark


async def test_a_click_on_a_notice_that_has_just_gone_is_dropped(ws):
    async with running(ws) as ui:
        ui.app.notify("Going soon")
        await ui.sees("Going soon")
        notice = ui.app.screen.query_one("Toast")
        x, y = notice.content_region.offset
        with ui.app.batch_update():
            await notice.remove()
            await ui.app.on_event(events.MouseDown(None, x, y, 0, 0, 1, False, False, False))
        await ui.press("2")
        await ui.sees("dialect")


async def test_an_exit_while_a_pane_is_being_made_keeps_its_status(sample, monkeypatch):
    async with running(sample) as ui:
        compose = RunsPane.compose

        def compose_as_a_signal_comes(pane):
            ui.app.exit(return_code=143)
            return compose(pane)

        monkeypatch.setattr(RunsPane, "compose", compose_as_a_signal_comes)
        ui.app.post_message(events.Key("5", "5"))
        while ui.app.return_code is None:
            await asyncio.sleep(0.01)
    assert ui.app.return_code == 143
