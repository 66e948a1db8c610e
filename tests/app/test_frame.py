"""The header, the cursor, the entry list, and what a key says when it does not apply."""

import pytest

from shelfscope.app import styled, themes
from shelfscope.catalog.index import Standing
from shelfscope.sources.entries import STATE_NAMES, Status
from tests.app.driver import running
from tests.helpers import tool


def notices(ui):
    return [notice.message for notice in ui.app._notifications]


def header(ui):
    return ui.screen.split("\n")[0]


def footer(ui):
    return ui.screen.split("\n")[-1]


async def test_a_key_that_does_not_apply_says_why_and_only_the_last_reason_stays(ws):
    ws.skill("sow")
    async with running(ws) as ui:
        for key, reason in {
            "a": "Press o to choose one",
            "b": "a building of a city",
            "0": "already the configured one",
            "c": "No servers",
            "i": "No server is connected",
            "X": "in Runs: press 5",
            "ctrl+n": "in Console: press 4",
        }.items():
            await ui.press(key)
            await ui.until(lambda reason=reason: reason in "".join(notices(ui)))
            assert len(notices(ui)) == 1
        await ui.press("down")
        assert notices(ui) == []
        assert "c connect" not in footer(ui) and "i inspect" not in footer(ui)


async def test_the_pane_explains_a_key_that_the_app_also_has(sample):
    async with running(sample) as ui:
        await ui.press("5")
        await ui.sees("Triage")
        await ui.press("e")
        await ui.until(lambda: "e works in an open run" in "".join(notices(ui)))


async def test_a_key_that_works_or_is_typed_gets_no_notice(sample):
    async with running(sample) as ui:
        await ui.press("m", "down", "escape", "3", *"abX")
        await ui.sees("[review]", "abX")
        assert notices(ui) == []
        assert "size limit" not in footer(ui) and "f1 help ^q quit" in footer(ui)


async def test_a_function_key_says_why_even_while_the_user_types(ws):
    async with running(ws, host="claude-code") as ui:
        await ui.press("slash", "f2")
        await ui.until(lambda: "Only the Catalog has a mode" in "".join(notices(ui)))


async def test_a_pane_gets_its_key_while_the_entry_list_has_the_focus(ws):
    for n in range(3):
        ws.skill(f"s{n}", "Use when: always")
    async with running(ws) as ui:
        await ui.select("describe")
        await ui.press("6")
        await ui.sees("z lists them")
        ui.app.list.picker.focus()
        await ui.press("z")
        await ui.sees("z folds them")
        await ui.press("down", "z")
        await ui.sees("z lists them")


async def test_only_what_the_arrow_keys_move_has_a_cursor(sample):
    async with running(sample) as ui:
        for keys in ("1", "tab", "6", "2", "slash", "escape", "ctrl+p", "escape c", "escape l l"):
            await ui.press(*keys.split())
            await ui.settles()
            assert ui.screen.count("▸") <= 1, ui.screen
            if keys in ("6", "slash", "ctrl+p", "escape c"):
                assert "▸" in ui.screen, keys


async def test_the_box_describes_a_row_that_is_in_sight(ws):
    for n in range(90):
        ws.skill(f"s{n:02d}")
    async with running(ws) as ui:
        picker = ui.app.list.picker

        def is_in_sight():
            return 0 <= picker.cursor - picker.scroll_offset.y < picker.size.height

        await ui.select("skill s00")
        picker.scroll_end(animate=False)
        await ui.until(lambda: ui.state.selected.name != "s00" and is_in_sight())
        await ui.select("skill s00")
        for n in range(40):
            ws.skill(f"a{n:02d}")
        await ui.until(lambda: ui.state.snapshot.view.holds("skill", "a39"))
        await ui.settles()
        assert ui.state.selected.name == "s00" and is_in_sight()


@pytest.mark.parametrize("size", [(140, 40), (80, 24)])
async def test_the_header_is_not_green_while_a_manifest_is_broken(ws, size):
    ws.write("tools/kiln.json", [tool("fire")])
    ws.skill("sow", "Sows seeds # in rows")
    async with running(ws, size) as ui:
        await ui.sees("● watching", "warning")
        ws.write("tools/kiln.json", '[{"name": "fire",')
        await ui.sees("✗ errors in 1 file", "Findings (1 error)")
        assert "●" not in header(ui)
        ws.write("tools/kiln.json", [tool("fire")])
        await ui.sees("● watching")


async def test_the_header_does_not_say_predicted_above_the_runs(ws):
    async with running(ws, host="claude-code") as ui:
        await ui.until(lambda: "predicted" in header(ui))
        await ui.press("5")
        await ui.until(lambda: "predicted" not in header(ui))
        await ui.press("1")
        await ui.until(lambda: "predicted" in header(ui))


def test_each_state_has_one_name_and_one_colour():
    assert set(STATE_NAMES) == {*Standing, *Status}
    assert len({STATE_NAMES[standing] for standing in Standing}) == len(Standing)
    for state, name in STATE_NAMES.items():
        assert styled.word(state).plain == name
        assert styled.WORDS[state] == styled.WORDS[name]


def luminance(colour):
    parts = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in colour.normalized)
    return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), parts, strict=True))


@pytest.mark.parametrize("theme", [themes.DARK_ANSI, themes.LIGHT_ANSI])
def test_each_colour_of_text_has_the_contrast_that_wcag_asks_for(theme):
    for number in range(1, 9):
        colours = theme.ansi_colors[number], theme.background_color
        darker, lighter = sorted(map(luminance, colours))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, number
