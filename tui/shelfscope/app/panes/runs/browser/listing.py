"""The runs behind one table: their rows, what is folded into those, and what they cost."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

from shelfscope.analysis.listing.rows import RunRow, rows_of
from shelfscope.analysis.runs.money import run_cost
from shelfscope.live.runs import RunsState
from shelfscope.prompts.prices import dollars
from shelfscope.runs.summary import Summary

Identity = tuple[str, str]


class Listing:
    """All the runs that were `found`, or `only` those of one group."""

    def __init__(self, found: RunsState, only: Sequence[Summary] | None = None) -> None:
        self.found = found
        self._is_group = only is not None
        self.rows = found.rows if only is None else self._rows_of_group(only)
        self.runs = found.runs
        if self._is_group:
            self.runs = [run for row in self.rows for run in (row.run, *row.folded)]
        # Pricing is too slow to repeat at each keystroke, so it is done once for these rows.
        self._family_costs = {
            row.run.identity: self._cost_of([row.run, *row.folded])
            for row in self.rows
            if row.folded
        }

    def _rows_of_group(self, runs: Sequence[Summary]) -> list[RunRow]:
        """A fork or a trial may be in a group that its parent is not in, so each has a row."""
        wanted = {run.identity for run in runs}
        known = {row.run.identity: row for row in self.found.rows if row.run.identity in wanted}
        others = [run for run in runs if run.identity not in known]
        rows = [*known.values(), *rows_of(others, self.found.prices, unfolded=True)]
        return [
            row._replace(folded=[run for run in row.folded if run.identity not in wanted])
            for row in rows
        ]

    @property
    def place(self) -> str:
        """Where the runs are, such as "in this folder"."""
        scope = self.found.scope
        if self._is_group:
            return "in this group"
        if self.found.everywhere:
            return "in all folders"
        return "in the given files" if scope and not scope.with_recordings else "in this folder"

    @cached_property
    def folded_rows(self) -> dict[Identity, RunRow]:
        """A row for each run that is folded into another's."""
        folded = [run for row in self.rows for run in row.folded]
        return {row.run.identity: row for row in rows_of(folded, self.found.prices, unfolded=True)}

    @cached_property
    def loose_rows(self) -> list[RunRow]:
        """A row for each trial or warm-up that came from no listed run, and so is in no row."""
        if len(self.runs) == sum(1 + len(row.folded) for row in self.rows):
            return []
        placed = {run.identity for row in self.rows for run in (row.run, *row.folded)}
        loose = [run for run in self.runs if run.identity not in placed]
        return rows_of(loose, self.found.prices, unfolded=True)

    def with_folded(self, rows: Iterable[RunRow]) -> list[RunRow]:
        """The rows, each followed by those of the runs that are folded into it."""
        listed = []
        for row in rows:
            listed.append(row)
            listed += [self.folded_rows[run.identity] for run in row.folded]
        return listed

    def _cost_of(self, runs: Sequence[Summary]) -> tuple[float, bool]:
        """What the runs are known to cost, and whether any has tokens of an unknown price."""
        costs = [(run, run_cost(run, self.found.prices)) for run in runs]
        known = sum(cost or 0 for _, cost in costs)
        return known, any(cost is None and bool(run.spends) for run, cost in costs)

    def cost_text(self, rows: Sequence[RunRow] | None = None) -> str:
        """What these rows cost, or else all the runs. A plus sign means that more is unknown."""
        return self._whole_cost if rows is None else self._cost_text(rows)

    @cached_property
    def _whole_cost(self) -> str:
        return self._cost_text(self.rows, self.loose_rows)

    def _cost_text(self, rows: Sequence[RunRow], loose: Sequence[RunRow] = ()) -> str:
        total = 0.0
        is_partial = False
        for row in (*rows, *loose):
            if row.folded:
                # A row's own cost leaves out its forks and trials, but they were paid for too.
                known, has_more = self._family_costs[row.run.identity]
                total += known
                is_partial |= has_more
            elif row.cost is None:
                is_partial |= bool(row.run.spends)
            else:
                total += row.cost
        if not total:
            return ""
        text = f"{dollars(total)}+" if is_partial else dollars(total)
        is_more_than_rows = not math.isclose(total, sum(row.cost or 0 for row in rows))
        return f"{text} with folded runs" if is_more_than_rows else text
