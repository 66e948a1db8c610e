"""The first pane: the prompt has the height, y narrows it, and a diff starts with the edit."""

import re

import pytest

from shelfscope.app.panes.context_rows import Showing, part_rows
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.sources.entries import PartKind
from tests.app.driver import running

SIZES = [(80, 24), (140, 40)]


def row_of(ui, text):
    return next(n for n, line in enumerate(ui.screen.splitlines()) if text in line)


@pytest.fixture
def project(ws):
    ws.write("CLAUDE.md", "Fire at dusk.\n")
    for n in range(12):
        ws.skill(f".claude/skills/glaze-{n}", f"Mixes glaze number {n}.")
    return ws


@pytest.mark.parametrize("size", SIZES)
async def test_a_hosts_prompt_starts_at_the_top_and_has_one_chart(project, size):
    async with running(project, size, host="claude-code") as ui:
        await ui.sees("[ ] glaze-", "│ Fire at dusk.")
        pane = ui.app.pane
        assert row_of(ui, "│ Fire at dusk.") <= 6
        assert pane.page.size.height > 2 * pane.plan.picker.size.height
        assert "█" not in pane.page.plain


async def test_space_is_offered_only_while_it_marks_a_row(project):
    async with running(project, host="claude-code") as ui:
        await ui.sees("[ ] glaze-")
        await ui.press("1")
        await ui.sees("Space marks a row")
        await ui.press("shift+tab")
        await ui.sees("press 1 to choose")
        assert "Space marks" not in ui.screen and "space mark" not in ui.screen
        await ui.press("1", "space")
        await ui.sees("[x]", "1 off: saves")
        assert ui.screen.count("▸") == 1


async def test_the_prompt_follows_the_charts_cursor(project):
    async with running(project, (80, 24), host="claude-code") as ui:
        await ui.sees("[ ] glaze-")
        await ui.press("1", "end", "up")
        name = ui.app.pane.plan.picker.current.cut.name
        await ui.sees(f"│ - {name}: Mixes")


async def test_c_copies_the_prompt_until_a_row_is_marked(project):
    async with running(project, host="claude-code") as ui:
        await ui.sees("[ ] glaze-")
        await ui.press("1", "C")
        assert "Fire at dusk." in ui.app.clipboard
        await ui.press("space", "C")
        assert "skillOverrides" in ui.app.clipboard


async def test_y_and_z_choose_how_much_of_a_captured_prompt_is_shown(project, fake_host):
    async with running(project, host="claude-code") as ui:
        await ui.press("1", "z")
        await ui.sees("own text is not in the files")
        await ui.press("a")
        await ui.sees("Ask Claude Code?")
        await ui.press("y")
        await ui.sees("from your files", "folded")
        pane = ui.app.pane
        await ui.press("z")
        assert pane.showing is Showing.UNFOLDED and "folded" not in pane.page.plain
        assert re.search(r"^Claude Code +│", pane.page.plain, re.MULTILINE)
        await ui.press("y", "C")
        assert "Mixes glaze number 3." in pane.page.plain
        assert not re.search(r"^Claude Code +│", pane.page.plain, re.MULTILINE)
        assert "Mixes glaze" in ui.app.clipboard and "The following" not in ui.app.clipboard
        await ui.press("y")
        assert "folded" in pane.page.plain


async def test_y_leaves_only_the_users_lines_of_the_catalog(sample):
    async with running(sample, (80, 24)) as ui:
        await ui.sees("size limit", "8 only counted", "The Catalog offers", "Resident, below")
        await ui.press("y")
        _, *lines = ui.app.pane.page.plain.splitlines()
        assert lines[0].startswith("- calendar_add") and "mode:work" not in "".join(lines)


async def test_a_diff_opens_on_the_edit_and_the_last_edit_names_it(sample):
    async with running(sample, (80, 24)) as ui:
        await ui.press("d")
        sample.edit("skills/api-review/SKILL.md", "for breaks.", "for anything that breaks users.")
        await ui.sees("last edit: skill api-review, with", "anything that")
        assert row_of(ui, "skills/api-review/SKILL.md:3") <= 5
        assert row_of(ui, "anything that") < row_of(ui, "Knock-on effects")
        await ui.press("end")
        await ui.sees("File hashes")
        sample.edit("skills/api-review/SKILL.md", "anything that", "whatever")
        await ui.sees("skills/api-review/SKILL.md:3")
        sample.edit("skills/deploy/SKILL.md", "ten minutes", "an hour")
        await ui.sees("last edit: skill deploy, which never reaches", "skills/deploy/SKILL.md")
        await ui.press("y")
        await ui.sees("This key works on the prompt")


async def test_the_last_edit_is_the_file_that_hides_another(project, home):
    async with running(project, host="claude-code") as ui:
        await ui.sees("[ ] glaze-", "prove")
        assert "OpenCode in full" not in ui.screen
        home.skill(".claude/skills/glaze-1", "Mine.")
        await ui.sees("last edit: skill glaze-1, with 1 knock-on effect", "d shows it")
        await ui.press("d")
        await ui.sees("~/.claude/skills/glaze-1/SKILL.md")


def test_a_hook_is_the_users_own_and_a_servers_text_is_not():
    parts = (
        Part(PartKind.SERVER, "git", ".mcp.json", "Use me.", "server git"),
        Part(PartKind.HOOK, "SessionStart", None, "It is Monday."),
    )
    context = Context("claude-code", "Claude Code", None, Evidence.CAPTURED, parts)
    rows = part_rows(context, str, Showing.OWN_FILES)
    assert [row.text.plain for row in rows] == ["It is Monday."]
