"""Writes the table of `runs`. On a terminal it fits the width, and a pipe gets whole ids."""

import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from rich.cells import cell_len, set_cell_size

from shelfscope.analysis.listing.rows import RunRow, date_text, kind_of
from shelfscope.analysis.runs.money import run_cost
from shelfscope.base.text import clip, count, one_line, shared_start, table
from shelfscope.cli import output
from shelfscope.prompts.prices import LIST_PRICES, Prices, dollars
from shelfscope.runs.model import Answerer
from shelfscope.runs.summary import Summary

_SHORTEST_ID = 8
# Such an id starts with its time, which runs of the same minute share for 8 characters.
_TIMED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")
_LONGEST_AGENT = 12
_TITLE_WIDTH = 48
# From this width on there is room for the tokens, the calls and a column of problems.
_WIDE = 150


def write_table(rows: Sequence[RunRow], known: Iterable[Summary]) -> None:
    """Write the rows. An id is shortened only so far that it tells apart the `known` runs."""
    is_fitted = sys.stdout.isatty() or "COLUMNS" in os.environ
    width = shutil.get_terminal_size().columns if is_fitted else None
    ids = _short_ids(run.id for run in known) if width else {}
    is_wide = width is None or width >= _WIDE
    lines = _wide_lines(rows, ids) if is_wide else _narrow_lines(rows, ids)
    output.write("".join(f"{_fitted(line, width) if width else line}\n" for line in lines))


def _short_ids(ids: Iterable[str]) -> dict[str, str]:
    """For each id, a start of it that no other has."""
    in_order = sorted(set(ids))
    lengths = {}
    for each in in_order:
        timed = _TIMED_ID.match(each)
        lengths[each] = timed.end() if timed else _SHORTEST_ID + len("agent-") * _is_agent(each)
    for pair in pairwise(in_order):
        needed = len(shared_start(pair)) + 1
        for each in pair:
            lengths[each] = max(lengths[each], needed)
    return {each: each[:length] for each, length in lengths.items()}


def _is_agent(run_id: str) -> bool:
    return run_id.startswith("agent-")


def _wide_lines(rows: Sequence[RunRow], ids: Mapping[str, str]) -> list[str]:
    cells = [("RUN", "WHEN", "AGENT", "TURNS", "TOKENS", "COST", "CALLS", "ABOUT", "PROBLEMS")]
    for row in rows:
        run = row.run
        cells.append(
            (
                ids.get(run.id, run.id),
                date_text(run.started),
                row.agent,
                f"{run.turns:,}",
                f"{sum(run.tokens):,}" if any(run.tokens) else "-",
                _cost_text(row),
                f"{run.calls:,}",
                _fitted(_about(row), _TITLE_WIDTH),
                row.problems_text,
            )
        )
    return table(cells).split("\n")[:-1]


def _narrow_lines(rows: Sequence[RunRow], ids: Mapping[str, str]) -> list[str]:
    """A row's problems go on a line of their own, so that its title keeps some room."""
    cells = [("RUN", "WHEN", "AGENT", "TURNS", "COST", "ABOUT")]
    for row in rows:
        run, agent = row.run, clip(row.agent, _LONGEST_AGENT)
        figures = f"{run.turns:,}", _cost_text(row)
        cells.append((ids[run.id], date_text(run.started), agent, *figures, _about(row)))
    heading, *table_lines = table(cells).split("\n")[:-1]
    lines = [heading]
    for row, line in zip(rows, table_lines, strict=True):
        lines.append(line)
        if row.problems_text:
            lines.append(f"  ! {one_line(row.problems_text)}")
    return lines


def _fitted(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def _cost_text(row: RunRow) -> str:
    return dollars(row.cost) if row.run.spends or row.cost else "-"


def _about(row: RunRow) -> str:
    """The title, after what the run is if it is no ordinary one."""
    run = row.run
    label = kind_of(run)
    if label and run.parent:
        label += f" of {run.parent[:_SHORTEST_ID]}"
    if run.answered_by in (Answerer.STAND_IN, Answerer.REPLAY, Answerer.SCRIPTED):
        label = f"{label}, {run.answered_by}" if label else run.answered_by
    return f"[{label}] {row.title}" if label else row.title


def say_folded(folded: Iterable[Summary]) -> None:
    """Say what has no row of its own, and how to list it."""
    kinds = Counter(kind_of(run) for run in folded)
    if kinds:
        counts = ", ".join(count(number, kind) for kind, number in kinds.most_common())
        output.say(f"Folded away: {counts}. Add --all to list them.")


def say_total(runs: Sequence[Summary], prices: Prices) -> None:
    """Say what the runs cost together, if they cost anything."""
    costs = [run_cost(run, prices) for run in runs]
    unknown = sum(cost is None and bool(run.spends) for run, cost in zip(runs, costs, strict=True))
    if any(costs):
        rest = f", without {count(unknown, 'run')} of unknown cost" if unknown else ""
        output.say(f"In all {dollars(sum(filter(None, costs)))}{rest}. {LIST_PRICES}")
