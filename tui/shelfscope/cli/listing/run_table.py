"""Writes the table of `runs`. On a terminal it fits the width, and a pipe gets whole ids."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rich.cells import cell_len, set_cell_size

from shelfscope.analysis.listing.rows import RunRow, date_text, kind_of
from shelfscope.analysis.runs.money import run_cost
from shelfscope.base.text import count, one_line
from shelfscope.cli import output
from shelfscope.prompts.prices import LIST_PRICES, Prices, dollars
from shelfscope.runs.library import RunLibrary
from shelfscope.runs.library.names import short_ids
from shelfscope.runs.model import Answerer
from shelfscope.runs.summary import Summary

_FIGURES = ("TURNS", "TOKENS", "CALLS", "COST")
# On a terminal, a longer name has a line of its own, so that it does not push the rest aside.
_LONGEST_NAME = 14
_LONGEST_AGENT = 11
_LONGEST_TITLE = 60
_SHORTEST_TITLE = 8
# From these widths on there is room for a column of problems, and for the tokens and the calls.
_WIDTH_FOR_PROBLEMS = 120
_WIDTH_FOR_ALL = 160
_ROOM_FOR_PROBLEMS = 34
_GAP = "  "


def write_table(rows: Sequence[RunRow], library: RunLibrary) -> None:
    """Write the rows. An id is shortened only so far that it tells apart the library's runs."""
    width = output.table_width()
    ids = short_ids(run.id for run in library.runs) if width else {}
    names = library.names()
    cells = [_cells(row, names[row.run.identity], ids) for row in rows]
    widths = _column_widths(cells, width)
    headings = {heading: heading for heading in cells[0]}
    lines = [_line(headings, widths)]
    for row in cells:
        lines += _row_lines(row, widths, width)
    output.write("".join(f"{line}\n" for line in lines))


def _cells(row: RunRow, name: str, ids: Mapping[str, str]) -> dict[str, str]:
    """The text under each heading."""
    run = row.run
    cells = {
        "RUN": ids.get(name, name),
        "WHEN": date_text(run.started),
        "AGENT": row.agent,
        "TURNS": f"{run.turns:,}",
        "TOKENS": f"{sum(run.tokens):,}" if any(run.tokens) else "-",
        "CALLS": f"{run.calls:,}",
        "COST": row.cost_text,
        "ABOUT": _about(row, ids),
        "PROBLEMS": row.problems_text,
    }
    return {heading: one_line(text) for heading, text in cells.items()}


def _about(row: RunRow, ids: Mapping[str, str]) -> str:
    """The title, after what the run is if it is no ordinary one."""
    run = row.run
    label = kind_of(run)
    if label and run.parent:
        label += f" of {ids.get(run.parent, run.parent)}"
    if run.answered_by in (Answerer.STAND_IN, Answerer.REPLAY, Answerer.SCRIPTED):
        label = f"{label}, {run.answered_by}" if label else run.answered_by
    return f"[{label}] {row.title}" if label else row.title


def _column_widths(rows: Sequence[Mapping[str, str]], width: int | None) -> dict[str, int]:
    """The columns that there is room for, in their order, and the width of each."""
    widths = {
        heading: max(len(heading), *(cell_len(row[heading]) for row in rows)) for heading in rows[0]
    }
    if width is None:
        widths["ABOUT"] = min(widths["ABOUT"], 2 * _LONGEST_TITLE)
        return widths
    names = (cell_len(row["RUN"]) for row in rows)
    widths["RUN"] = max([len("RUN"), *(length for length in names if length <= _LONGEST_NAME)])
    widths["AGENT"] = min(widths["AGENT"], _LONGEST_AGENT)
    if width < _WIDTH_FOR_ALL:
        del widths["TOKENS"], widths["CALLS"]
    title, problems = widths.pop("ABOUT"), widths.pop("PROBLEMS")
    room = width - sum(each + len(_GAP) for each in widths.values())
    if width < _WIDTH_FOR_PROBLEMS:
        return widths | {"ABOUT": max(room, _SHORTEST_TITLE)}
    room -= len(_GAP)
    title = min(title, max(room - problems, min(room - _ROOM_FOR_PROBLEMS, _LONGEST_TITLE)))
    return widths | {"ABOUT": title, "PROBLEMS": room - title}


def _row_lines(row: Mapping[str, str], widths: Mapping[str, int], width: int | None) -> list[str]:
    """A name that is too long for its column goes above the row, and such problems below it."""
    above, below = [], []
    cells = dict(row)
    if cell_len(row["RUN"]) > widths["RUN"]:
        above.append(row["RUN"])
        cells["RUN"] = ""
    if width and cell_len(row["PROBLEMS"]) > widths.get("PROBLEMS", 0):
        below.append(_cut(f"  ! {row['PROBLEMS']}", width))
        cells["PROBLEMS"] = "(below)"
    return [*above, _line(cells, widths), *below]


def _line(cells: Mapping[str, str], widths: Mapping[str, int]) -> str:
    padded = [
        cells[heading].rjust(width)
        if heading in _FIGURES
        else set_cell_size(_cut(cells[heading], width), width)
        for heading, width in widths.items()
    ]
    return _GAP.join(padded).rstrip()


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def say_totals(rows: Sequence[RunRow], runs: Sequence[Summary], prices: Prices) -> None:
    """Say which of the `runs` have no row of their own, and what they all cost."""
    listed = {row.run.identity for row in rows}
    if kinds := Counter(kind_of(run) for run in runs if run.identity not in listed):
        counts = ", ".join(count(number, kind) for kind, number in kinds.most_common())
        output.say(f"Folded away: {counts}. Add --all to list them.")
    # A row that counts one run has priced it already.
    costs = {row.run.identity: row.cost for row in rows if len(row.counted) == 1}
    costs |= {run.identity: run_cost(run, prices) for run in runs if run.identity not in costs}
    if not any(costs.values()):
        return
    total = f"In all {dollars(sum(filter(None, costs.values())))}"
    in_rows = {run.identity for row in rows for run in row.counted}
    if apart := sum(cost or 0 for identity, cost in costs.items() if identity not in in_rows):
        total += f", with {dollars(apart)} for folded runs that are in no row's cost"
    if unknown := sum(costs[run.identity] is None and bool(run.spends) for run in runs):
        total += f", without {count(unknown, 'run')} of unknown cost"
    output.say(f"{total}. {LIST_PRICES}")
