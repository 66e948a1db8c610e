import pytest

from shelfscope.analysis.runs import chart
from shelfscope.analysis.runs.composition import Layers
from shelfscope.analysis.runs.report import RunReport
from shelfscope.app.panes.runs import own_lines
from shelfscope.app.panes.runs.prompt_view import TurnPrompt
from shelfscope.prompts.context import Part
from shelfscope.prompts.sections import Section
from shelfscope.sources.entries import PartKind
from tests.app.driver import running
from tests.runs.recorded import Tape

HOSTS_TEXT = "".join(f"The host's rule {n}.\n" for n in range(50))


def report_of(layers, breaks=(), compactions=()):
    empty = RunReport(*[None] * len(RunReport._fields))
    return empty._replace(layers=layers, breaks=dict.fromkeys(breaks), compactions=compactions)


def section(group, *parts):
    title = "system prompt" if group == "system" else "user"
    return Section(title, group, 100, parts, "Some Host")


def part(text, source=None, kind=PartKind.SYSTEM, **more):
    return Part(kind, "", source, text, line=1 if source else None, **more)


def test_a_run_of_two_turns_has_no_chart():
    assert chart.chart(report_of([Layers(100, 0, 10, 0)] * 2), 80, 4) is None


def test_few_turns_get_narrow_bars_with_gaps_and_each_cell_has_one_layer():
    layers = [Layers(10, 0, 0, results) for results in (0, 10, 20, 30)]
    *rows, axis = chart.chart(report_of(layers, breaks=[3]), 80, 4).text()
    assert rows[0] == "  40 ┤" + " " * 18 + "█████"
    assert rows[-1] == "     ┤░░░░░ ░░░░░ ░░░░░ ░░░░░"
    assert axis == "   0 ┼" + "─" * 20 + "! cache break"


@pytest.mark.parametrize("turns", [4, 30, 74, 75, 1000])
def test_the_chart_fits_its_width_and_a_name_hides_no_mark(turns):
    report = report_of([Layers(10, 0, n, 0) for n in range(turns)], [0, turns // 2], [turns - 1])
    drawn = chart.chart(report, 80, 4)
    assert max(map(len, drawn.text())) <= 80
    marks = [drawn.axis[drawn.column_of(turn)] for turn in (0, turns // 2, turns - 1)]
    assert marks == ["!", "!", "c"]


def test_a_hooks_lines_are_the_users_own_and_a_servers_are_not():
    shown = section(
        "system",
        part("From a hook.\n", kind=PartKind.HOOK),
        part("From a server.\n", "/p/.mcp.json", owner="server git"),
        part("From a file.\n", "/p/AGENTS.md"),
    )
    own = filter(own_lines.own_test(shown), shown.lines())
    assert [line.text for line in own] == ["From a hook.", "From a file."]


async def test_a_hosts_own_text_starts_folded_and_y_shows_only_the_users_files(ws):
    Tape(ws).chat("Weigh the clay.").turn("Two kilos.")
    sections = [
        section("system", part("The host's preface.\n" + HOSTS_TEXT)),
        section("system", part(HOSTS_TEXT), part("Keep the kiln shut.\n", "/p/AGENTS.md")),
        section("messages", part("Weigh the clay.", kind=PartKind.MESSAGE)),
    ]
    async with running(ws, (80, 24), pane="runs") as ui:
        await ui.sees("Two kilos.")
        await ui.press("v")
        await ui.sees("− user")
        prompt = ui.app.pane.run_view.panel.prompt
        prompt.take(TurnPrompt(sections), "")
        await ui.sees("Keep the kiln shut.", "50 lines of its own text")
        assert "The host's rule" not in ui.screen and prompt.size.height >= 19

        await ui.press("y")
        assert [row.text for row in prompt.items] == ["− system prompt", "Keep the kiln shut."]
        await ui.press("y")
        prompt.find(lambda row: row.is_gap)
        await ui.press("enter")
        assert prompt.current.text == "The host's rule 0."

        prompt.forget_folds()
        earlier = frozenset([*HOSTS_TEXT.splitlines(), "Keep the kiln shut."])
        prompt.take(TurnPrompt(sections, earlier=earlier), "")
        assert [row.text for row in prompt.items if row.right == "changed"] == [
            "The host's preface."
        ]

        typed = part("Weigh it.\nThen wedge it.\nThen throw it.\n", kind=PartKind.MESSAGE)
        prompt.take(TurnPrompt([section("messages", part("Be brief.\n", "/p/A.md"), typed)]), "")
        assert prompt.items[-1].text == "Then throw it."

        result = section("messages", part("Be brief.\n", "/p/A.md", call="Read A.md"))
        prompt.take(TurnPrompt([result, sections[-1]]), "")
        assert prompt.items[0].text.startswith("+")

        prompt.take(TurnPrompt(sections[:1]), "")
        await ui.press("y")
        await ui.sees("No line of this prompt was traced to your files.")


async def test_the_verdict_keeps_advice_with_its_line_and_counts_the_rest(sample):
    async with running(sample, (80, 24)) as ui:
        await ui.open_run("Triage")
        await ui.sees("→ Tell the agent to read the file again", "g shows 3 more", "! cache break")
        assert ui.screen.count("▸") == 1 and "■ results" in ui.screen
        await ui.press("g")
        await ui.sees("(agent/agent.py:22)", "→ Move the text that changes")
        assert ui.screen.count("▸") == 1 and "g shows" not in ui.screen
        await ui.press("escape")
        await ui.sees("g shows 3 more")


async def test_an_idle_key_says_why_and_is_not_in_the_footer(ws):
    Tape(ws).chat("Weigh the clay.").turn("Two kilos.")
    reasons = {
        "X": "X deletes a run that was made in the Console.",
        "r": "r resumes a run",
        "R": "no fork, sub-agent or parent",
        "e": "Press v until the Prompt view",
        "P": "press T first",
        "s": "Move to a call",
        "ctrl+t": "No trial is running",
    }
    async with running(ws, pane="runs") as ui:
        await ui.until(lambda: ui.app.pane.found.replay)
        for key, reason in reasons.items():
            ui.app.clear_notifications()
            await ui.press(key)
            assert any(reason in each.message for each in ui.app._notifications), key
        assert "e edit" not in ui.screen and "┤" not in ui.screen
        await ui.press("home", "C")
        assert ui.app.clipboard == "Weigh the clay."
        await ui.press("v")
        await ui.sees("e edit")


async def test_i_inverts_the_table_of_runs(sample):
    async with running(sample, pane="runs") as ui:
        await ui.sees("Triage", "Release 2.4")
        table = ui.app.pane.browser.runs
        before = [row.title for row in table.items]
        await ui.press("I")
        assert [row.title for row in table.items] == before[::-1]


async def test_a_wide_screen_has_the_cost_as_a_bar_with_its_whole_legend(sample):
    async with running(sample, (140, 40)) as ui:
        await ui.open_run("Triage")
        await ui.sees("█ read again 31%", "≡ sub-agents 3%", "██▒▒", "■ tool results 0")
