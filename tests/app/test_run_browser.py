import threading

import pytest

from shelfscope.analysis.listing.search import search_runs
from shelfscope.prompts.response import ProviderError, Tokens
from shelfscope.runs.model import Answerer
from tests.app.driver import running
from tests.runs.recorded import Tape

MUG, KILN, GLAZE = "My mug arrived broken.", "Fire the [bold]kiln[/].", "Mix a blue glaze."


def record(folder, name, message, hours=0, tokens=1000, fails=False, answerer=Answerer.PROVIDER):
    tape = Tape(folder, f"{name}.jsonl", answerer)
    tape.clock += hours * 3_600_000
    chat = tape.chat(message, tools=("weigh", "refund"))
    chat.turn(calls=[("weigh", {})], tokens=Tokens(tokens, 10)).results(f"The {name} is heavy.")
    if fails:
        chat.turn(calls=[("refund", {})]).results("No [/x] order 41", is_error=True)
    chat.turn(f"Done: {name}")


@pytest.fixture
def shop(ws):
    record(ws, "mug", MUG, hours=50, tokens=20_000, fails=True)
    record(ws, "kiln", KILN, hours=49, tokens=10_000)
    record(ws, "glaze", GLAZE, tokens=90_000)
    return ws


async def browser_of(ui):
    await ui.sees(GLAZE, "3 runs")
    return ui.app.pane.browser


def titles(browser):
    return [item.title for item in browser.table.items if hasattr(item, "title")]


def groups(browser):
    return {row.key: len(row.runs) for row in browser.groups.items if hasattr(row, "key")}


async def click_on(ui, text):
    y, line = next((y, line) for y, line in enumerate(ui.screen.splitlines()) if text in line)
    await ui.pilot.click(offset=(line.index(text), y))


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_the_filter_narrows_the_rows_and_their_total_as_it_is_typed(shop, size):
    async with running(shop, size, pane="runs") as ui:
        browser = await browser_of(ui)
        await ui.sees(KILN, "refund failed", "3 runs · $0.36 · by: none · sort: started")
        await ui.press("slash", *"BLUE mix")
        await ui.sees("1 of 3 runs · $0.27")
        assert titles(browser) == [GLAZE]
        await ui.press("q")
        await ui.sees('None of the 3 runs in this folder has "BLUE mixq"', "f searches")
        await ui.press("escape")
        assert titles(browser) == [MUG, KILN, GLAZE] and browser.runs.has_focus
        await ui.press("slash", *"kiln", "enter", "enter")
        await ui.sees("Done: kiln")


async def test_x_keeps_the_runs_with_problems_and_esc_undoes_it(shop):
    async with running(shop, pane="runs") as ui:
        browser = await browser_of(ui)
        await ui.press("x")
        assert titles(browser) == [MUG]
        await ui.sees("1 of 3 runs")
        await ui.press("escape")
        assert titles(browser) == [MUG, KILN, GLAZE]


async def test_the_cursor_stays_on_its_run_when_rows_are_sorted_or_arrive(shop):
    async with running(shop, pane="runs") as ui:
        browser = await browser_of(ui)
        await ui.press("down", "S")
        assert titles(browser) == [GLAZE, MUG, KILN] and browser.current.about == KILN
        await click_on(ui, "COST")
        await ui.until(lambda: titles(browser) == [KILN, MUG, GLAZE])
        record(shop, "bowl", "Throw a bowl.", tokens=1)
        await ui.sees("Throw a bowl.", "4 runs", "sort: cost")
        assert browser.runs.cursor == 1 and browser.current.about == KILN
        await click_on(ui, "sort: cost")
        await ui.sees("sort: turns")


async def test_sorting_from_the_first_row_shows_the_start_of_the_new_order(shop):
    async with running(shop, pane="runs") as ui:
        browser = await browser_of(ui)
        await ui.press("S")
        assert browser.current.about == titles(browser)[0] == GLAZE


async def test_a_run_without_tokens_has_a_dash_for_its_cost_as_in_the_command(shop):
    Tape(shop).chat(MUG).turn(error=ProviderError(429, "rate_limit_error", "Slow down"))
    async with running(shop, (140, 40), pane="runs") as ui:
        await ui.sees(" -  429 rate_limit_error")


async def test_z_lists_a_trial_that_is_otherwise_folded_away(shop):
    record(shop, "trial", "Try the wheel.", answerer=Answerer.TRIAL)
    async with running(shop, pane="runs") as ui:
        browser = await browser_of(ui)
        assert len(titles(browser)) == 3
        await ui.press("z")
        await ui.sees("trial: Try the wheel.")
        await ui.press("z")
        assert len(titles(browser)) == 3


async def test_z_lists_a_fork_below_its_run_and_folding_returns_the_cursor_there(data):
    folder = data.parent / "cases/runs/fork-in-one-recording"
    async with running(next(folder.glob("*.jsonl")), pane="runs") as ui:
        await ui.until(lambda: ui.app.pane.found.rows)
        ui.app.pane.show_table()
        browser = ui.app.pane.browser
        parent = next(row for row in ui.app.pane.found.rows if row.folded)
        browser.select(parent.folded[0].identity)
        assert browser.current == parent.run
        await ui.press("z", "down")
        await ui.sees("└ ")
        assert browser.current == parent.folded[0]
        await ui.press("z")
        assert browser.current == parent.run


async def test_enter_on_a_group_lists_its_runs_and_esc_goes_back_step_by_step(shop):
    async with running(shop, (80, 24), pane="runs") as ui:
        browser = await browser_of(ui)
        await ui.press("G", "down", "enter")
        await ui.sees("by: day", "Total", "█")
        assert list(groups(browser).values()) == [1, 2] and browser.current is None
        await ui.press("down", "enter")
        assert titles(browser) == [MUG, KILN]
        await ui.press("down", "enter")
        await ui.sees("Done: kiln")
        await ui.press("escape")
        await ui.sees("2 runs · $0.092")
        assert browser.current.about == KILN
        await ui.press("x", "escape")
        assert browser.table is browser.groups and browser.groups.cursor == 1
        await ui.press("up", "enter")
        assert titles(browser) == [GLAZE]
        await ui.press("escape")
        await ui.press("escape")
        await ui.sees("by: none", GLAZE)


async def test_groups_add_up_the_filtered_runs_and_follow_new_ones(shop):
    async with running(shop, pane="runs") as ui:
        browser = await browser_of(ui)
        await ui.press("x")
        browser.group_by("tool")
        await ui.until(lambda: groups(browser) == {"weigh": 1, "refund": 1})
        await ui.sees("Runs with problems in this folder")
        await ui.press("x")
        await ui.until(lambda: groups(browser) == {"weigh": 3, "refund": 1})
        await ui.press("slash", *"ref", "enter", "enter")
        assert titles(browser) == [MUG]
        record(shop, "bowl", "Throw a bowl.", fails=True)
        await ui.until(lambda: titles(browser) == [MUG, "Throw a bowl."])
        browser.group_by("failure")
        await ui.sees("refund: No [PATH] order N")
        browser.group_by("skill")
        await ui.sees("None of these runs used a skill.")


async def test_a_version_of_the_prompt_has_its_change_and_its_comparison(ws):
    for hours, rule in enumerate(["Refund at once."] * 2 + ["Ask for a photo first."] * 2):
        tape = Tape(ws, f"{hours}.jsonl")
        tape.clock += hours * 3_600_000
        tape.chat(f"Order {hours}", f"You are the assistant of a pottery shop.\n{rule}").turn("Ok")
    async with running(ws, pane="runs") as ui:
        await ui.sees("4 runs")
        ui.app.pane.browser.group_by("prompt")
        await ui.sees("v2", "Ask for a photo first.", "too few")
        assert "\\n" not in ui.screen


async def test_a_search_lists_hits_with_their_turns_and_enter_goes_there(shop):
    async with running(shop, (80, 24), pane="runs") as ui:
        browser = await browser_of(ui)
        await ui.press("f", *"ORDER 41", "enter")
        await ui.sees("1 hit in 1 of 3 runs", "No [/x] order 41")
        await ui.press("enter")
        await ui.sees("Done: mug")
        assert ui.app.pane.run_view.panel.turn == 1
        await ui.press("escape")
        await ui.sees("1 hit in 1 of 3 runs")
        await ui.press("f", "ctrl+u", *"porcelain", "enter")
        await ui.sees('No message, call or result in 3 runs in this folder has "porcelain"')
        await ui.press("escape")
        assert titles(browser) == [MUG, KILN, GLAZE]


async def test_hits_appear_before_the_search_ends_and_esc_stops_it(shop, monkeypatch):
    ended = threading.Event()

    def endless(library, runs, text, pause, most_lines):
        yield next(search_runs(library, runs, text, pause))
        try:
            while not ended.wait(0.01):
                pause()
        finally:
            ended.set()

    monkeypatch.setattr("shelfscope.app.panes.runs.browser.search.search_runs", endless)
    async with running(shop, pane="runs") as ui:
        await browser_of(ui)
        await ui.press("f", *"heavy", "enter")
        await ui.sees("The mug is heavy.", "searching…")
        await ui.press("escape")
        await ui.until(ended.is_set)


async def test_a_search_that_fails_does_not_claim_that_nothing_was_found(shop, monkeypatch):
    monkeypatch.setattr("shelfscope.app.panes.runs.browser.search.search_runs", None)
    async with running(shop, pane="runs") as ui:
        browser = await browser_of(ui)
        await ui.press("f", *"heavy", "enter")
        await ui.sees("failed to search the runs")
        assert browser.table is browser.runs


async def test_a_total_says_that_it_lacks_a_run_of_unknown_price(shop):
    Tape(shop, "local.jsonl").chat("Throw a bowl.", model="home-made").turn("Thrown.")
    async with running(shop, pane="runs") as ui:
        await ui.sees("4 runs · $0.36+")


async def test_a_total_says_that_it_includes_a_trial_that_has_no_row(shop):
    record(shop, "trial", "Try it.", tokens=100_000, answerer=Answerer.TRIAL)
    async with running(shop, (80, 24), pane="runs") as ui:
        await ui.sees("3 runs · $0.66 with folded runs")
