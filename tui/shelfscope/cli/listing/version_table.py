"""Writes the table of `runs --by prompt`. Under each version are its change and its effect."""

import sys
import textwrap
from collections.abc import Sequence

from shelfscope.analysis.listing.groups import GroupRow
from shelfscope.analysis.listing.rows import date_text
from shelfscope.base.text import clip_middle, one_line, table
from shelfscope.cli import output

_HEADING = ("VERSION", "FIRST RUN", "RUNS", "TURNS", "FAILED", "COST", "")
# The columns after the key, with the bar, take about so much of a line.
_FIGURES_WIDTH = 54
_SHORTEST_KEY = 20
_BAR_WIDTH = 8


def write_versions(rows: Sequence[GroupRow]) -> None:
    """Write the versions. On a terminal they fit the width, and a pipe gets whole lines."""
    width = output.table_width() or sys.maxsize
    key_width = max(width - _FIGURES_WIDTH, _SHORTEST_KEY)
    cells = _with_numbers_aligned([_HEADING, *(_cells(row, key_width) for row in rows)])
    heading, *row_lines = table(cells).split("\n")[:-1]
    blocks = []
    for row, row_line in zip(rows, row_lines, strict=True):
        details = [*row.change.split("\n"), *row.note.split("\n")]
        lines = [row_line, *(line for text in details for line in _wrapped(text, width))]
        blocks.append("\n".join(lines) + "\n")
    output.write(f"{heading}\n" + "\n".join(blocks))


def _cells(row: GroupRow, key_width: int) -> tuple[str, ...]:
    return (
        clip_middle(row.key, key_width),
        date_text(min(run.started for run in row.runs)),
        f"{len(row.runs):,}",
        f"{row.turns:,}",
        f"{row.failed:,}",
        row.cost_text,
        row.bar(_BAR_WIDTH),
    )


def _with_numbers_aligned(lines: Sequence[Sequence[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)][2:]
    return [
        [key, date, *map(str.rjust, numbers, widths), bar] for key, date, *numbers, bar in lines
    ]


def _wrapped(text: str, width: int) -> list[str]:
    """Indented lines. A change that is too long breaks first at its arrow, so its sides align."""
    text = one_line(text)
    if len(text) + 2 > width and '" → "' in text:
        old, new = text.split('" → "', 1)
        return [*_wrapped(f'{old}"', width), *_wrapped(f'→ "{new}', width)]
    indent = "    " if text.startswith("→") else "  "
    return textwrap.wrap(
        text, max(width, _SHORTEST_KEY), initial_indent=indent, subsequent_indent=indent + "  "
    )
