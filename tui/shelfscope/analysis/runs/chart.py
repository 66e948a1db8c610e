"""A stacked chart of the context at each turn, in character cells."""

from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

from shelfscope.analysis.runs.composition import Layers
from shelfscope.analysis.runs.report import RunReport

# A glyph for each layer, from the bottom, so that the chart can be read without colour.
GLYPHS = "░▒▓█"
BREAK, COMPACTION, SELECTED = "!", "c", "▲"
EIGHTHS = " ▁▂▃▄▅▆▇█"
LABEL_WIDTH = 6
# A shorter run has no shape to show, and the timeline gives each turn's size.
_FEWEST_TURNS = 4
# The most columns that a turn takes, with the gap after its bar.
_WIDEST_TURN = 6
_MARK_NAMES = {BREAK: "cache break", COMPACTION: "compaction"}


class Cell(NamedTuple):
    """One character of a bar. `layer` is the layer that takes most of its filled `eighths`."""

    eighths: int
    layer: int

    def glyph(self) -> str:
        """The cell as plain text, where a pattern stands for the layer."""
        return GLYPHS[self.layer] if self.eighths >= 4 else EIGHTHS[min(self.eighths, 1)]


class Chart(NamedTuple):
    """`rows` are from the top. `turns` has each column's first turn, and `axis` its mark."""

    labels: list[str]
    rows: list[list[Cell]]
    axis: str
    turns: list[int]

    def column_of(self, turn: int) -> int:
        """The column under the middle of the bar that holds the turn."""
        first = max((start for start in self.turns if start <= turn), default=0)
        return self.turns.index(first) + max(self.turns.count(first) - 2, 0) // 2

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


def _bar(layers: Layers, top: int, height: int) -> Iterator[Cell]:
    """One turn's cells, from the bottom. Each has one layer, which keeps the edges sharp."""
    edges = [0.0, *(end * height * 8 / top for end in accumulate(layers))]
    filled = max(round(edges[-1]), int(any(layers)))
    for bottom in range(0, height * 8, 8):
        shares = [min(end, bottom + 8) - max(start, bottom) for start, end in pairwise(edges)]
        yield Cell(max(min(filled - bottom, 8), 0), shares.index(max(shares)))


def _axis(marks: Mapping[int, str], width: int, most_width: int) -> str:
    """The line under the bars. One mark of each kind has its name after it, if that fits."""
    axis = "".join(marks.get(column, "─") for column in range(width)).ljust(most_width)
    for mark, name in _MARK_NAMES.items():
        label = f" {name} "
        for column in sorted(column for column in marks if marks[column] == mark):
            start, end = column + 1, column + 1 + len(label)
            if end <= most_width and set(axis[start:end]) <= {"─", " "}:
                axis = axis[:start] + label + axis[end:]
                break
    return axis.rstrip()


def has_chart(report: RunReport) -> bool:
    """Whether the run has enough turns for a chart, and records their sizes."""
    return len(report.layers) >= _FEWEST_TURNS and any(map(any, report.layers))


def chart(report: RunReport, width: int, height: int) -> Chart | None:
    """A bar for each turn. If they do not all fit, a bar shows the largest of several turns."""
    if not has_chart(report):
        return None
    layers, room = report.layers, max(width - LABEL_WIDTH, 1)
    top = max(map(sum, layers))
    bars = min(len(layers), room)
    step = min(room // bars, _WIDEST_TURN)
    gap = [Cell(0, 0)] * height
    columns: list[list[Cell]] = []
    turns: list[int] = []
    for start, end in pairwise(n * len(layers) // bars for n in range(bars + 1)):
        cells = list(_bar(max(layers[start:end], key=sum), top, height))
        columns += [*[cells] * (step - 1), gap] if step > 1 else [cells]
        turns += [start] * step
    labels = [f"{short_count(top) if row == 0 else '':>4} ┤" for row in range(height)]
    rows = [[column[row] for column in columns] for row in reversed(range(height))]
    drawn = Chart(labels, rows, "", turns)
    marks = {drawn.column_of(turn): BREAK for turn in report.breaks}
    marks |= {drawn.column_of(turn): COMPACTION for turn in report.compactions}
    return drawn._replace(axis=_axis(marks, len(columns), room))
