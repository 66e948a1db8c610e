"""The chart of what the context is made of at each turn, and its legend."""

from dataclasses import dataclass
from itertools import groupby

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from shelfscope.analysis.runs import chart
from shelfscope.analysis.runs.composition import LAYER_NAMES
from shelfscope.analysis.runs.report import RunReport
from shelfscope.app import styled

# These middle tones stay apart on a dark and on a light background. The light theme's colours for
# text are all dark, and run together when they fill an area.
_LAYER_COLOURS = ("#b08ae0", "#4f8fe8", "#2fb5a0", "#e8a33d")


class Legend:
    """Names the chart's layers from the bottom up, with one turn's tokens in each."""

    def __init__(self) -> None:
        self._report: RunReport | None = None
        # The indexes of the layers that have tokens at any turn of the run.
        self._used: list[int] = []

    def at(self, report: RunReport, turn: int, width: int) -> Text:
        """The fullest form that fits. A run with no chart gets the numbers alone."""
        if report is not self._report:
            self._report = report
            by_layer = zip(*report.layers, strict=True)
            self._used = [n for n, sizes in enumerate(by_layer) if any(sizes)]
        if turn >= len(report.layers) or not self._used:
            return Text()
        has_chart = chart.has_chart(report)
        sized, named = [styled.muted("tokens:")], []
        for n in self._used:
            swatch = "■ " if has_chart else "", _LAYER_COLOURS[n]
            size = chart.short_count(report.layers[turn][n])
            sized.append(styled.line(swatch, f"{LAYER_NAMES[n]} {size}"))
            if has_chart:
                named.append(styled.line(swatch, LAYER_NAMES[n].removeprefix("tool ")))
        choices = Text("  ").join(sized), Text(" ").join(named), Text()
        return next(choice for choice in choices if choice.cell_len <= max(width, 0))


class ContextChart(Widget):
    """A bar for each turn, which shows what its context is made of. A click selects a turn."""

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
            self.display = report is not None and chart.has_chart(report)
        self._turn = turn
        self.refresh()

    def render(self) -> Text:
        if self._report and self._drawn[0] != self.size:
            drawn = chart.chart(self._report, self.size.width, max(self.size.height - 1, 1))
            self._drawn = self.size, drawn, _bars(drawn) if drawn else Text()
        _, drawn, bars = self._drawn
        if drawn is None:
            return bars
        axis = styled.muted(drawn.axis)
        for column, mark in enumerate(drawn.axis):
            is_in_a_name = drawn.axis[column + 1 : column + 2].isalpha()
            if mark in (chart.BREAK, chart.COMPACTION) and not is_in_a_name:
                axis.stylize("bold red", column, column + 1)
        at = drawn.column_of(self._turn)
        origin = styled.muted(f"{'0 ┼':>{chart.LABEL_WIDTH}}")
        selected = styled.line((chart.SELECTED, "bold"))
        return Text.assemble(bars, origin, axis[:at], selected, axis[at + 1 :], no_wrap=True)

    def on_click(self, event: events.Click) -> None:
        drawn, column = self._drawn[1], event.x - chart.LABEL_WIDTH
        if drawn and 0 <= column < len(drawn.turns):
            self.post_message(self.Clicked(drawn.turns[column]))


def _bars(drawn: chart.Chart) -> Text:
    text = Text()
    for label, row in zip(drawn.labels, drawn.rows, strict=True):
        text.append(label, styled.MUTED)
        for cell, same in groupby(row):
            text.append(chart.EIGHTHS[cell.eighths] * len([*same]), _LAYER_COLOURS[cell.layer])
        text.append("\n")
    return text
