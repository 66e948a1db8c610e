"""The top of the Runs pane: the run's title, its verdict, and the chart of its context."""

from dataclasses import dataclass
from itertools import groupby

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from shelfscope.analysis.runs import chart
from shelfscope.analysis.runs.composition import LAYER_NAMES
from shelfscope.analysis.runs.evidence import VerdictLine
from shelfscope.analysis.runs.report import RunReport
from shelfscope.app import styled
from shelfscope.app.panes.runs.details import against_today
from shelfscope.live.runs import RunsState
from shelfscope.prompts.prices import dollars

_LAYER_COLOURS = ("magenta", "blue", styled.ACCENT, "yellow")


def title_line(found: RunsState, width: int) -> Text:
    """What the run is about, its length and its cost; or the progress of reading it."""
    if found.progress:
        done, total = found.progress
        amount = f" {done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
        return styled.line("reading ", styled.gauge(done, total, 24), amount)
    if found.run is None:
        return Text()
    facts = styled.line(found.report.headline(is_brief=width < 90) if found.report else "")
    if found.replay and (today := against_today(found.replay)):
        facts = styled.line(facts, styled.muted(" · today "), today)
    return styled.spread(styled.line((found.run.about or found.run.id, "bold")), facts, width)


def verdict_line(line: VerdictLine, width: int) -> Text:
    """Its cost or else its tokens, its text, and its advice if that fits."""
    amount = dollars(line.cost) if line.cost else chart.short_count(line.tokens) * bool(line.tokens)
    style = "red" if line.kind in ("error", "loop") else ""
    text = styled.line((f"{amount:<7} ", "bold yellow"), (line.text, style))
    if line.advice and text.cell_len + len(line.advice) + 2 <= width:
        text += styled.muted(f"  {line.advice}")
    return styled.column(text, width)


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
