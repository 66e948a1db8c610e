import re
import shutil

import pytest
from textual import events

from shelfscope.app import themes
from shelfscope.app.actions import actions
from tests.app.driver import running
from tests.helpers import called, ledger, tool


async def test_saving_a_real_file_changes_the_screen_and_keeps_selection_and_typing(sample):
    async with running(sample) as ui:
        await ui.sees("1,016 / 1,024 B", "- git_log: List recent commits", "+8 more", "● watching")
        await ui.select("skill deploy")
        await ui.sees("skills/deploy/SKILL.md:3", "It needs 38", "the size limit")
        await ui.press("K")
        await ui.until(lambda: "SkillAt" in ui.app.list.detail.plain)
        await ui.press("4", *"git_", "escape", "1")
        sample.edit("skills/changelog/SKILL.md", "Add an entry to CHANGELOG.md in", "Log it. In")
        await ui.sees("- skill changelog: Log it ", "last edit: skill changelog, with")
        assert (ui.state.selected.label, ui.state.selected.standing) == ("skill deploy", "hinted")
        assert ui.app.query_one("ConsolePane").prompt.text == "git_"
        await ui.press("d")
        await ui.sees("Knock-on effects", "+ ", "Log it", "must be cached again")


async def test_a_held_baseline_outlasts_edits_and_a_change_of_mode_is_no_edit(sample):
    async with running(sample) as ui:
        await ui.press("d", "B", "m")
        await ui.sees("held baseline", "[review]", "Nothing has changed")
        for name in ("api-review", "triage"):
            sample.edit(f"skills/{name}/SKILL.md", "1. ", "1) ")
            await ui.sees(name + " ")
        await ui.until(lambda: len(ui.state.built.change.pins) == 2)
        await ui.sees("never reaches the prompt")


async def test_the_ceiling_and_the_mode_change_everywhere_and_copy_is_exact(sample):
    async with running(sample) as ui:
        await ui.press("plus", "plus", "minus", "m")
        await ui.sees("/ 1,152 B", "- mode:review")
        await ui.press("C")
        assert ui.app.clipboard == sample.load(mode="review", ceiling=1152).catalog.render()
        await ui.press("2", "p")
        await ui.sees("limits of mcp", "Every tool in the Catalog is within them")
        await ui.press("p", "p", "C")
        await ui.sees("review sends 7 tools", "openai dialect", "In full in the mode")
        assert ui.app.clipboard.startswith('[{"type":"function","function":{"name":"call"')


async def test_a_broken_configuration_leaves_the_catalog_on_screen_marked_stale(sample):
    async with running(sample) as ui:
        sample.edit("shelfscope.toml", "carried = true", "caried = true")
        await ui.sees("out of date", "unknown key `caried`", "- git_log: List recent commits")
        sample.edit("shelfscope.toml", "caried", "carried")
        await ui.sees("● watching")
        assert "caried" not in ui.screen


async def test_at_80_by_24_the_list_folds_away_and_the_filter_brings_it_back(sample):
    async with running(sample, (80, 24)) as ui:
        await ui.sees("6 Findings (1 warning)", "? help", "q quit")
        assert "Catalog: 34" not in ui.screen
        await ui.press("slash", *"legacy")
        await ui.sees("Catalog: 1 of 34", "not among the allowed")
        await ui.press("escape", "escape")
        await ui.sees("sent each turn")
        assert ui.state.selected.name == "legacy-billing"


async def test_describe_answers_as_you_type_and_probes_show_when_they_move(sample):
    async with running(sample) as ui:
        await ui.press("3", *"undo deploy")
        await ui.settles()
        await ui.sees("- deploy_rollback: Restore", "= undo ", '✓ pass "cut a release"')
        sample.edit("skills/localise/SKILL.md", "画面の文言を翻訳するときに使う。", "")
        await ui.sees("✗ fail", "↓ was rank 1", "Findings (1 error)")
        await ui.press("escape", "C")
        assert ui.app.clipboard == sample.load().catalog.describe("undo deploy")


async def test_findings_fold_and_enter_opens_the_editor_at_the_line(ws, tmp_path, monkeypatch):
    editor = tmp_path / "my editor"
    editor.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/opened\n')
    editor.chmod(0o755)
    monkeypatch.setenv("EDITOR", f"'{editor}' -w")
    for n in range(5):
        ws.skill(f"s{n}", "Use when: always")
    async with running(ws) as ui:
        await ui.select("describe")
        await ui.press("6")
        await ui.sees("5 of these")
        await ui.press("enter", "down", "down", "enter", "1")
        await ui.select("skill s4")
        await ui.press("e")
        assert (
            tmp_path / "opened"
        ).read_text() == f"-w +3 {ws}/s1/SKILL.md\n-w +3 {ws}/s4/SKILL.md\n"


async def test_a_city_has_a_picker_of_buildings(ws):
    for name in ("lab", "shop"):
        ws.write(f".sprawling/library/all/{name}-notes.md", "Notes")
        ws.write(f"{name}/.sprawling/RULES.toml", f"reading_room = ['{name}-notes']")
    async with running(ws) as ui:
        await ui.sees("- skill lab-notes")
        await ui.press("b", "down", "enter")
        assert await ui.sees("- skill shop-notes", "/ shop")


@pytest.mark.parametrize("size", [(140, 40), (80, 24)])
async def test_outside_text_stays_text_in_every_pane(ws, size):
    nasty = "[/x] [b \x1b[2J \u202e"
    ws.write("[b]/SKILL.md", f"---\ndescription: '{nasty}'\n---\n")
    ws.write("tools.json", [tool("[/x]", nasty), tool("status", nasty), tool(nasty)])
    ws.write(
        "run.jsonl", ledger(("run_started", {"task": nasty}), called(nasty, nasty, {nasty: nasty}))
    )
    ws.config(
        '[mode."[/x]"]\n[[mcp]]\nlabel = "[/x]"\ncommand = "[/y]"\n[[probe]]\n'
        'ask = "[/x]"\nexpect = "[b"'
    )
    async with running(ws, size) as ui:
        await ui.sees("[/x] [b \\x1b[2J \\u202e")
        for keys in (
            "m",
            "2",
            "3 ctrl+s escape",
            "4 tab enter escape",
            "5 tab s enter escape",
            "6 y",
            "d",
            "c y",
        ):
            await ui.press(*keys.split())
            await ui.pilot.pause(0.2)
            assert "\x1b" not in ui.screen and "\u202e" not in ui.screen
        await ui.sees("'[/y]' is not found")


async def test_an_empty_workspace_says_where_it_looked_and_no_key_breaks_it(ws):
    async with running(ws) as ui:
        await ui.sees("No skills or tools here yet", "Looked in", "shelfscope demo")
        shutil.rmtree(ws)
        for action in actions(ui.app):
            if action.binding.action not in (
                "quit",
                "help",
                "command_palette",
                "edit",
                "open",
                "host",
            ):
                if action.pane:
                    await ui.app.show_pane(action.pane, action.view)
                await ui.press(action.binding.key.split(",")[0], "escape")
        await ui.press("1")
        ws.skill("back")
        await ui.sees("- skill back")


async def test_help_and_the_palette_hold_every_action_and_the_mouse_works(sample):
    async with running(sample) as ui:
        await ui.press("question_mark")
        text = " ".join(ui.app.screen.query_one("Page").plain.split())
        assert all(action.binding.tooltip in text for action in actions(ui.app))
        await ui.press("escape", "ctrl+p", *"next provider")
        await ui.sees("the next provider")
        await ui.press("enter")
        await ui.sees("limits of mcp")
        for word, result in (
            ("review", "[review]"),
            ("1 Resident", "sent each turn"),
            ("- mail_send", "tools/mail.json:"),
        ):
            y, line = next(
                (y, line) for y, line in enumerate(ui.screen.split("\n")) if word in line
            )
            await ui.pilot.click(offset=(line.index(word) + 1, y))
            await ui.sees(result)


async def test_a_first_visit_key_by_key(sample, monkeypatch):
    monkeypatch.setenv("EDITOR", "true")
    async with running(sample) as ui:
        await ui.sees("+8 more")
        await ui.press("plus", "plus", "plus")
        await ui.sees("- skill postmortem: Write")
        await ui.press("0", "slash", *"api-review", "enter", "e")
        sample.edit(ui.state.selected.file, "for breaks", "for anything that breaks old clients")
        await ui.press("d")
        await ui.sees("Knock-on effects", "skill db-migration: one line → name only")
        await ui.press("3", *"undo a bad deploy")
        await ui.sees("= undo ")
        await ui.press("escape", "c", "y")
        await ui.sees("pager is connected")
        await ui.press("4", *'pager_page {"message": "down"}', "enter")
        await ui.sees("Really run")
        await ui.press("y")
        await ui.answered(0)
        await ui.press("ctrl+r")
        assert (await ui.answered(1)).outcome == "duplicate"
        await ui.press("ctrl+g")
        await ui.sees("Really run")
        await ui.press("y")
        await ui.sees("Page number 2")
        await ui.press("escape", "5")
        await ui.sees("console in sample", "Release 2.4.0")
        await ui.press("end", "enter")
        await ui.sees("2 calls would fail today")
        await ui.press("D")
        await ui.sees("changelog changed")


async def test_a_pane_that_was_out_of_view_is_current_when_it_comes_back(sample):
    async with running(sample, (80, 30)) as ui:
        await ui.press("2")
        await ui.sees("Run a tool that is not")
        await ui.press("d")
        await ui.sees("What changed")
        sample.write("tools/workspace.json", [tool("call", "Replaced.")])
        await ui.press("2")
        assert await ui.sees('"description": "Replaced."')


@pytest.mark.parametrize("keys", ["/", "3", "4", "5f"])
async def test_keys_that_arrive_together_edit_in_the_order_typed(sample, keys):
    async with running(sample) as ui:
        await ui.press(keys[0])
        if keys == "5f":
            await ui.open_run("Triage")
        await ui.press(*keys[1:])
        for key in ("x", "ctrl+u", "a", "z", "backspace", "c", "left", "b"):
            ui.app.post_message(events.Key(key, key if len(key) == 1 else None))
        field = ui.app.focused
        await ui.until(lambda: (field.text if keys == "4" else field.value) == "abc")


async def test_drawing_only_what_changed_leaves_nothing_stale(ws):
    for n in range(60):
        ws.skill(f"s{n:02d}")
    async with running(ws) as ui:
        await ui.sees("Findings")
        for n, keys in enumerate([(), ("l",), ("l", "end"), ("2",), ("1", "l", "l", "home")]):
            await ui.press(*keys)
            ws.skill(f"a{n}", f"Saved {n}.")
            await ui.until(lambda n=n: ui.state.snapshot.view.holds("skill", f"a{n}"))
            ws.skill("s59", f"Edited {n}.")
            await ui.until(lambda n=n: ui.state.snapshot.entries[-1].disclosure == f"Edited {n}.")
            if keys == ("l",):
                await ui.press("l")
            await ui.until(lambda: ui.state.checked is ui.state.snapshot)
            await ui.settles()
            drawn = ui.screen
            for widget in ui.app.query("*"):
                widget.refresh()
            await ui.pilot.pause()
            assert drawn == ui.screen


async def test_the_first_screen_has_our_colours_and_only_whole_key_hints(sample):
    async with running(sample, size=(80, 24)) as ui:
        await ui.sees("/ filter")
        assert re.search(r"  (/ filter|e edit|C copy) +\? help", ui.screen)
        parts = [part for strip in ui.app.screen._compositor.render_strips() for part in strip]
        hinted = next(part for part in parts if part.text == "calendar_add")
        assert hinted.style.color.triplet == themes.DARK_ANSI.ansi_colors[4]


async def test_the_help_scrolls_by_keyboard_as_soon_as_it_opens(sample):
    async with running(sample, (80, 24)) as ui:
        await ui.press("question_mark", "end")
        await ui.sees("it cannot be predicted from the files")


async def test_a_click_on_a_key_hint_presses_the_key(sample):
    async with running(sample, (80, 24)) as ui:
        await ui.sees("m mode")
        await ui.pilot.click(offset=(ui.screen.split("\n")[23].index("m mode"), 23))
        await ui.sees("[review]")
