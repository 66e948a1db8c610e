"""A stacked chart of the context at each turn, in character cells."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from shelfscope.analysis.runs.composition import Layers
from shelfscope.analysis.runs.report import RunReport

# A glyph for each layer, from the bottom, so that the chart can be read without colour.
GLYPHS = "░▒▓█"
BREAK, COMPACTION, SELECTED = "!", "c", "▲"
EIGHTHS = " ▁▂▃▄▅▆▇█"
LABEL_WIDTH = 6


class Cell(NamedTuple):
    """`lower` fills this many eighths from the bottom, and `upper` the rest. None is empty."""

    eighths: int
    lower: int
    upper: int | None

    def glyph(self) -> str:
        """For plain text, which can show one layer in a cell."""
        layer = self.lower if self.eighths >= 4 else self.upper
        return EIGHTHS[min(self.eighths, 1)] if layer is None else GLYPHS[layer]


class Chart(NamedTuple):
    """`rows` are from the top. `turns` has each column's first turn, and `axis` its mark."""

    labels: list[str]
    rows: list[list[Cell]]
    axis: str
    turns: list[int]

    def columns_of(self, turn: int) -> list[int]:
        first = max((start for start in self.turns if start <= turn), default=0)
        return [column for column, start in enumerate(self.turns) if start == first]

    def text(self) -> Iterator[str]:
        for label, row in zip(self.labels, self.rows, strict=True):
            yield (label + "".join(map(Cell.glyph, row))).rstrip()
        yield f"{'0 ┼':>{LABEL_WIDTH}}{self.axis}"


def short_count(number: float) -> str:
    """At most four characters, such as "950", "9.5k", "120k" or "1.2M"."""
    if number < 1000:
        return f"{number:.0f}"
    scaled, unit = (number / 1e3, "k") if number < 999_500 else (number / 1e6, "M")
    return f"{scaled:.{int(scaled < 9.95)}f}{unit}"


def _column(layers: Layers, top: int, height: int) -> Iterator[Cell]:
    """From the bottom."""
    ends = [round(end * height * 8 / top) for end in accumulate(layers)]
    ends[-1] = max(ends[-1], int(any(layers)))
    for bottom in range(0, height * 8, 8):
        filling = [bisect_right(ends, n) for n in range(bottom, bottom + 8) if n < ends[-1]]
        if len(filling) < 8:
            yield Cell(len(filling), max(filling, key=filling.count, default=0), None)
        else:
            lower = filling[0] if filling.count(filling[0]) > 1 else filling[1]
            upper = max((n for n in filling if n > lower), key=filling.count, default=lower)
            yield Cell(bisect_right(filling, lower), lower, upper)


def chart(report: RunReport, width: int, height: int) -> Chart | None:
    """None if the record has no sizes. A column that holds several turns shows the largest."""
    layers, columns = report.layers, max(width - LABEL_WIDTH, 1)
    top = max(map(sum, layers), default=0)
    if not top:
        return None
    starts = [column * len(layers) // columns for column in range(columns + 1)]
    spans = (layers[starts[n] : max(starts[n + 1], starts[n] + 1)] for n in range(columns))
    cells = [list(_column(max(span, key=sum), top, height)) for span in spans]
    labels = [f"{short_count(top) if row == 0 else '':>4} ┤" for row in range(height)]
    rows = [[column[row] for column in cells] for row in reversed(range(height))]
    drawn, axis = Chart(labels, rows, "", starts[:-1]), ["─"] * columns
    for turns, mark in ((report.breaks, BREAK), (report.compactions, COMPACTION)):
        for turn in turns:
            axis[drawn.columns_of(turn)[0]] = mark
    return drawn._replace(axis="".join(axis))
