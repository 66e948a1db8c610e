"""The demo's tour, taken as people take it: in order, in a hurry, and with detours."""

import shutil

import pytest
from textual import events

from shelfscope.app.tour.loop_steps import BAD_RULE, GOOD_RULE
from shelfscope.app.tour.stage import PAGER, RECORDING, RULES, SKILL
from shelfscope.app.tour.steps import STEPS
from tests.app.driver import running
from tests.proxy.provider import KEY, pointed_at, serving

# What each step's caption says, and what the rest of the screen must then show.
SHOWN = (
    ("also changed db-migration", ["api-review", "db-migration"]),
    ("finds deploy_rollback", ["deploy_rollback", "Scores"]),
    ("claim was granted", ["granted", "Page number 1 was sent"]),
    ("nobody is paged twice", ["duplicate", "was sent"]),
    ("called `cancel_order`", ["My mug arrived broken", "cancel_order"]),
    ("`rules.md:7`", ["◆ cause", "rules.md:7"]),
    (GOOD_RULE, ["edited", "rules.md:7"]),
    ("`create_replacement` 5 times in 5", ["cancel_order 5/5", "create_replacement 5/5"]),
)


def demo(sample, size=(80, 24)):
    return running(sample, size, demo=str(sample / "hosts"))


async def step(ui, key=">"):
    """Press next, and return the caption."""
    tour = ui.app.tour
    done = tour.steps_done
    await ui.press(key)
    await ui.until(lambda: tour.steps_done == done + 1 and not tour.is_stepping)
    return tour.caption


def skip_to(ui, number):
    ui.app.tour.steps_done = ui.app.tour._steps_wanted = number - 1


def above_the_banner(ui):
    return "\n".join(ui.screen.splitlines()[: ui.app.tour.region.y])


async def shows(ui, number, key=">"):
    said, texts = SHOWN[number - 1]
    caption = await step(ui, key)
    assert said in caption
    await ui.until(lambda: all(text in above_the_banner(ui) for text in texts))
    return caption


def pages(tmp_path):
    return len((tmp_path / "pages.log").read_text().splitlines())


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_the_tour_shows_what_it_says_and_ends_with_nothing_sent(
    sample, size, tmp_path, monkeypatch
):
    reached = []
    with serving(reached.append) as url:
        keys = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), KEY)
        for name, value in (pointed_at(url) | keys).items():
            monkeypatch.setenv(name, value)
        async with demo(sample, size) as ui:
            await ui.until(lambda: ui.state.checked)
            findings = {(each.code, each.file) for each in ui.state.findings}
            await ui.sees("The Catalog is", "Resident,", "> next")
            for number in range(1, len(STEPS) + 1):
                caption = await shows(ui, number)
                await ui.sees(f"{number}/8", caption.split()[-1].replace("`", ""), "> next")
                assert ui.app.tour.region.height <= 3
            await step(ui)
            await ui.sees("shelfscope record", "> close")
            await ui.press(">")
            await ui.until(lambda: ui.state.checked is ui.state.snapshot)
            assert "shelfscope record" not in ui.screen and not ui.app._notifications
            assert {(each.code, each.file) for each in ui.state.findings} <= findings
            await ui.press(">")
            await ui.sees("The tour has ended")
    assert reached == [] and pages(tmp_path) == 1


async def test_quick_presses_take_each_step_once_and_stop_at_the_farewell(sample, tmp_path):
    async with demo(sample) as ui:
        tour = ui.app.tour
        for _ in range(30):
            tour.advance()
        await ui.until(lambda: tour.steps_done == 5)
        await ui.sees("Asking again with lines left out")
        assert "rules.md" not in tour.caption
        await ui.until(lambda: not tour.is_stepping)
        await ui.sees("The end.", "create_replacement 5/5")
        assert tour.steps_done == len(STEPS) + 1
    assert pages(tmp_path) == 1


async def test_next_works_from_a_dialog_an_input_a_host_and_another_run(sample, tmp_path):
    detours = (
        ["m", "plus", "d", "B", "o", "question_mark"],
        ["c"],
        ["4", "a"],
        ["ctrl+n", "ctrl+p"],
        ["o"],
        ["escape", "escape"],
        ["left", "f", "z", "enter"],
        ["W", "1"],
    )
    async with demo(sample) as ui:
        for number, keys in enumerate(detours, 1):
            await ui.press(*keys)
            is_typing = number in (3, 4)
            if is_typing:
                await ui.sees("F5 next")
            await shows(ui, number, "f5" if is_typing else ">")
    # The Console's new run had no page to retry, so it got one of its own.
    assert pages(tmp_path) == 2


async def test_the_button_can_be_clicked_beside_a_dialog(sample):
    async def click(x, y):
        # The pilot's own clicks go straight to the screen, and a terminal's go to the app.
        for kind in (events.MouseDown, events.MouseUp):
            ui.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))
        await ui.settles()

    async with demo(sample) as ui:
        await ui.press("c")
        await ui.sees("Connect pager?")
        banner = ui.app.tour.content_region
        await click(banner.x, banner.bottom - 1)
        assert ui.app.screen.is_modal
        await click(banner.right - 2, banner.bottom - 1)
        await ui.sees("1/8", "db-migration's")
        assert not ui.app.screen.is_modal and ui.app.tour.steps_done == 1
        assert not ui.app.controllers.servers.connections.servers


async def test_the_tour_puts_back_the_files_that_it_needs_and_says_so(sample):
    async with demo(sample) as ui:
        shutil.rmtree((sample / SKILL).parent)
        (sample / "shelfscope.toml").write_text("[[")
        (sample / PAGER).write_text("raise SystemExit(1)")
        (sample / RECORDING).unlink()
        (sample / RULES).unlink()
        await ui.until(lambda: ui.state.built.broken)
        undone = {1: "shelfscope.toml and SKILL.md", 3: "pager.py", 5: "support.jsonl", 7: "rules"}
        for number in range(1, len(STEPS) + 1):
            caption = await shows(ui, number)
            assert (f"Your changes to {undone.get(number, '')}" in caption) == (number in undone)
            await ui.sees("> next")


async def test_the_users_own_edit_is_kept_and_judged_by_its_result(sample):
    async with demo(sample) as ui:
        skip_to(ui, 7)
        sample.edit(RULES, BAD_RULE, "If an order is damaged, cancel it.")
        assert "keeps your words" in await step(ui)
        caption = await step(ui)
        assert "`cancel_order` 5 times in 5 with the edit" in caption and "no fix" in caption


async def test_a_cancelled_search_gives_no_result(sample):
    async with demo(sample) as ui:
        skip_to(ui, 6)
        await ui.press(">")
        await ui.sees("ctrl+t cancels")
        await ui.press("ctrl+t")
        await ui.sees("did not finish: you cancelled it")
        await shows(ui, 7)


async def test_the_banner_keeps_its_words_and_its_button_in_a_resized_terminal(sample):
    async with demo(sample, (140, 40)) as ui:
        await ui.pilot.resize_terminal(70, 24)
        await ui.until(lambda: ui.app.tour.region.height == 3)
        await ui.sees("paid.", "> next")


async def test_the_demos_help_has_the_tours_key(sample):
    async with demo(sample, (100, 70)) as ui:
        await ui.press("question_mark")
        await ui.sees("tour's next step")
