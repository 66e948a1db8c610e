"""The lines around a run and the table: title, verdict, chart of the context, and status."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from shelfscope.analysis.listing.rows import kind_of
from shelfscope.analysis.runs import chart
from shelfscope.analysis.runs.composition import LAYER_NAMES
from shelfscope.analysis.runs.evidence import VerdictLine
from shelfscope.analysis.runs.report import RunReport
from shelfscope.analysis.runs.spending import bar
from shelfscope.analysis.runs.spending.messages import MessageCost
from shelfscope.analysis.runs.spending.split import Share, SpendKind
from shelfscope.app import styled
from shelfscope.app.panes.runs.details import count_unread, failing_today
from shelfscope.app.panes.runs.turn_views import Mark
from shelfscope.base.text import clip, count
from shelfscope.live.runs import RunsState
from shelfscope.prompts.prices import dollars
from shelfscope.runs.summary import Summary

_LAYER_COLOURS = ("magenta", "blue", styled.ACCENT, "yellow")
_SPEND_COLOURS = {
    SpendKind.PROMPT: "magenta",
    SpendKind.CONVERSATION: "yellow",
    SpendKind.NEW_INPUT: styled.ACCENT,
    SpendKind.OUTPUT: "green",
    SpendKind.CACHE_BREAK: "red",
    SpendKind.SUB_AGENT: "blue",
    SpendKind.SIDE_REQUEST: styled.MUTED,
}
_AMOUNT_WIDTH = 7
_SHORTEST_BAR = 14


def _progress_line(done: int, total: int) -> Text:
    amount = f" {done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
    return styled.line("reading ", styled.gauge(done, total, 24), amount)


def table_status(found: RunsState, mark: Mark | None) -> Text:
    """The line under the table of runs: the progress of reading, its problems, and the mark."""
    parts = []
    if found.progress:
        parts.append(_progress_line(*found.progress))
    if unread := count_unread(found):
        parts.append(styled.line((f"▲ {count(unread, 'problem')} in reading: press D", "yellow")))
    if mark:
        marked = f"marked {mark} {clip(mark.run.about, 24)}", "yellow"
        parts.append(styled.line(marked, styled.muted("  Open another run to compare.")))
    return Text("  ").join(parts)


def title_line(found: RunsState, shown: Summary | None, related: str, width: int) -> Text:
    """The title of the run that is `shown`, with its length and cost or the progress of reading.

    `related` counts the runs that came from it, and is left out if there is no room.
    """
    if found.store_error and not found.run:
        return styled.line((str(found.store_error), "red"))
    run = shown or found.run
    name = (found.titles.get(run.identity) or run.about or run.id) if run else ""
    title = styled.line((name, "bold"))
    if shown and (kind := kind_of(shown)):
        title = styled.line((f"{kind} · ", "blue"), title)
    if found.progress:
        return styled.spread(title, _progress_line(*found.progress), width)
    if found.run is None:
        return styled.spread(title, styled.muted("reading…"), width)
    facts = styled.line(found.report.headline(is_brief=width < 90) if found.report else "")
    if failing := failing_today(found.replay):
        facts = styled.line(facts, " · ", failing)
    hint = styled.muted(f"  R opens {related}")
    if related and title.cell_len + hint.cell_len + facts.cell_len < width:
        title = styled.line(title, hint)
    return styled.spread(title, facts, width)


def _message_line(message: MessageCost) -> VerdictLine:
    text = message.text
    if message.saved_afresh:
        text = f"(afresh saves {dollars(message.saved_afresh)}) {text}"
    return VerdictLine("message", f"turn {message.turn}: {text}", message.turn, 0, message.cost)


def verdict_items(report: RunReport) -> list[VerdictLine | Text]:
    """Each line with its advice under it, and then what each of the user's messages cost."""
    items: list[VerdictLine | Text] = []
    for line in report.verdict:
        items.append(line)
        if line.advice:
            items.append(styled.muted(f"{'':<{_AMOUNT_WIDTH}}   {line.advice}"))
    if len(report.messages) > 1 and any(message.cost for message in report.messages):
        items.append(styled.line(("What you asked for", "bold")))
        items += map(_message_line, report.messages)
    return items


def verdict_line(line: VerdictLine, width: int) -> Text:
    """Its cost or else its tokens, and its text."""
    amount = ""
    if line.cost:
        amount = dollars(line.cost)
    elif line.tokens:
        amount = chart.short_count(line.tokens)
    style = "red" if line.kind in ("stop", "history", "error", "loop") else ""
    text = styled.line((f"{amount:<{_AMOUNT_WIDTH}} ", "bold yellow"), (line.text, style))
    return styled.column(text, width)


def spend_line(spend: Sequence[Share], width: int, is_short: bool) -> Text:
    """The bar of the run's cost, and as many of the largest kinds as fit.

    They stand under the bar, or beside it on a short screen.
    """
    room = width - _SHORTEST_BAR if is_short else width
    names: list[Text] = []
    for share in bar.largest_first(spend):
        glyph = bar.GLYPHS[share.kind], _SPEND_COLOURS[share.kind]
        name = styled.line(glyph, f" {bar.NAMES[share.kind]} {bar.percent(share, spend)}")
        if Text("  ").join([*names, name]).cell_len > room:
            break
        names.append(name)
    key = Text("  ").join(names)
    segments = bar.segments(spend, width - key.cell_len - 2 if is_short else width)
    drawn = styled.line(*((cells, _SPEND_COLOURS[kind]) for kind, cells in segments))
    return Text.assemble(drawn, "  " if is_short else "\n", key)


def legend(report: RunReport | None, turn: int, width: int) -> Text:
    """The layers from the bottom up, with the selected turn's tokens if they fit."""
    if not report or turn >= len(report.layers) or not any(report.layers[turn]):
        return Text()
    named = list(zip(LAYER_NAMES, _LAYER_COLOURS, report.layers[turn], strict=True))
    full = [
        styled.line(("■ ", colour), f"{name.removeprefix('tool ')} {chart.short_count(size)}")
        for name, colour, size in named
    ]
    brief = [styled.line(("■", colour), name.removeprefix("tool ")) for name, colour, _ in named]
    marks = styled.muted("! cache break  c compaction")
    choices = Text("  ").join([*full, marks]), Text("  ").join(full), Text(" ").join(brief), Text()
    return next(choice for choice in choices if choice.cell_len <= max(width, 0))


class ContextChart(Widget):
    """What the context is made of at each turn. A click selects a turn."""

    ALLOW_SELECT = False

    @dataclass
    class Clicked(Message):
        turn: int

    def __init__(self) -> None:
        super().__init__()
        self._report: RunReport | None = None
        self._drawn: tuple[object, chart.Chart | None, Text] = None, None, Text()
        self._turn = 0

    def show(self, report: RunReport | None, turn: int) -> None:
        if report is not self._report:
            self._report, self._drawn = report, (None, None, Text())
            self.display = bool(report and any(map(any, report.layers)))
        self._turn = turn
        self.refresh()

    def render(self) -> Text:
        if self._report and self._drawn[0] != self.size:
            drawn = chart.chart(self._report, self.size.width, max(self.size.height - 1, 1))
            self._drawn = self.size, drawn, _bars(drawn) if drawn else Text()
        _, drawn, bars = self._drawn
        if drawn is None:
            return bars
        columns = drawn.columns_of(self._turn)
        at = columns[len(columns) // 2]
        axis = styled.muted(f"{'0 ┼':>{chart.LABEL_WIDTH}}{drawn.axis[:at]}")
        axis += styled.line((chart.SELECTED, "bold"), styled.muted(drawn.axis[at + 1 :]))
        axis.highlight_regex(f"[{chart.BREAK}{chart.COMPACTION}]", "bold red")
        return Text.assemble(bars, axis, no_wrap=True)

    def on_click(self, event: events.Click) -> None:
        drawn, column = self._drawn[1], event.x - chart.LABEL_WIDTH
        if drawn and 0 <= column < len(drawn.turns):
            self.post_message(self.Clicked(drawn.turns[column]))


def _bars(drawn: chart.Chart) -> Text:
    text = Text()
    for label, row in zip(drawn.labels, drawn.rows, strict=True):
        text.append(label, styled.MUTED)
        for cell, same in groupby(row):
            behind = "" if cell.upper is None else f" on {_LAYER_COLOURS[cell.upper]}"
            text.append(
                chart.EIGHTHS[cell.eighths] * len([*same]), _LAYER_COLOURS[cell.lower] + behind
            )
        text.append("\n")
    return text
