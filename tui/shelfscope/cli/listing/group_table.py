"""Writes the rows of `runs --by`, as a table or as JSON."""

from collections.abc import Sequence

from rich.cells import cell_len, chop_cells, set_cell_size

from shelfscope.analysis.listing.groups import GROUPINGS_OF_CALLS, GroupRow, total_of
from shelfscope.base.text import one_line
from shelfscope.cli import output
from shelfscope.cli.listing.version_table import write_versions
from shelfscope.prompts.prices import LIST_PRICES

_BAR_WIDTH = 10
_SHORTEST_KEY = 16


def write_groups(rows: Sequence[GroupRow], by: str, as_json: bool) -> None:
    """Write the groups of the grouping `by`, and say what their figures leave out."""
    if as_json:
        output.write_json([_row_json(row, by) for row in rows])
    elif not rows:
        output.say(f"These runs record no {'failed call' if by == 'failure' else by}.")
    elif by == "prompt":
        write_versions(rows)
    else:
        output.write("".join(f"{line.rstrip()}\n" for line in _lines(rows, by)))
        if by in GROUPINGS_OF_CALLS:
            output.say(f"TURNS and COST are those of the whole runs that have the {by}.")
    if not as_json and any(row.cost for row in rows):
        output.say(LIST_PRICES)
    if any(row.has_unpriced_turns for row in rows):
        output.say("The costs leave out turns of an unknown price. --by model shows their models.")


def _lines(rows: Sequence[GroupRow], by: str) -> list[str]:
    """The table, with its numbers aligned right. A key too long for a terminal takes more lines."""
    total = total_of(rows, by)
    keys = [by.upper(), *(one_line(row.key) for row in rows), total.key]
    figures = [["RUNS", "TURNS", "CALLS", "FAILED", "COST"], *map(_figures, (*rows, total))]
    if by in GROUPINGS_OF_CALLS:
        figures[-1][1] = figures[-1][4] = ""
    bars = ["", *(row.bar(_BAR_WIDTH) for row in rows), ""]
    widths = [max(map(len, column)) for column in zip(*figures, strict=True)]
    key_width = max(map(cell_len, keys))
    if width := output.table_width():
        room = width - sum(w + 2 for w in (*widths, _BAR_WIDTH))
        key_width = min(key_width, max(room, _SHORTEST_KEY))
    lines = []
    for key, cells, bar in zip(keys, figures, bars, strict=True):
        first, *rest = _wrapped(key, key_width)
        numbers = map(str.rjust, cells, widths)
        lines += ["  ".join([set_cell_size(first, key_width), *numbers, bar]), *rest]
    return lines


def _wrapped(key: str, width: int) -> list[str]:
    """The key's lines, broken at spaces where it has them. All but the first are indented."""
    lines = []
    while cell_len(key) > width:
        fitting = chop_cells(key, width)[0]
        words = fitting.rpartition(" ")[0]
        lines.append(words if words.strip() else fitting)
        key = "  " + key[len(lines[-1]) :].lstrip()
    return [*lines, key]


def _figures(row: GroupRow) -> list[str]:
    counts = len(row.runs), row.turns, row.calls, row.failed
    return [*(f"{number:,}" for number in counts), row.cost_text]


def _row_json(row: GroupRow, by: str) -> dict[str, object]:
    fields: dict[str, object] = {
        "key": row.key,
        "runs": len(row.runs),
        "turns": row.turns,
        "calls": row.calls,
        "failed": row.failed,
        "cost": row.cost,
    }
    if by == "prompt":
        fields |= {"change": row.change, "note": row.note}
    return fields
