"""The list of runs, with sub-agents folded under their parent."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.widgets.picker import Picker
from shelfscope.base.text import count
from shelfscope.live.runs import RunsState
from shelfscope.prompts.prices import dollars
from shelfscope.runs.model import CallResult, when
from shelfscope.runs.summary import Summary

_DEEPEST = 8


class Listed(NamedTuple):
    """A run, and how many levels of sub-agents down it is."""

    run: Summary
    depth: int


class RunList(Picker[Listed]):
    """`unfolded` has the ids of the runs whose sub-agents are listed."""

    def __init__(self) -> None:
        super().__init__(self._draw_run, lambda listed: listed.run.identity, "run-list")
        self.unfolded: set[str] = set()
        self._found = RunsState()

    def take(self, found: RunsState, everywhere: bool) -> None:
        self._found = found
        self.show([each for run in found.families.top_level for each in self._family(run, 0)])
        title = count(len(found.families.top_level), "run") + (" in all folders" * everywhere)
        trouble = len(found.problems) + bool(found.store_error)
        self.set_title(f"{title}  ▲ {count(trouble, 'problem')}" if trouble else title)

    def _family(self, run: Summary, depth: int) -> Iterator[Listed]:
        yield Listed(run, depth)
        if run.id in self.unfolded and depth < _DEEPEST:
            for child in self._found.families.children(run.id):
                yield from self._family(child, depth + 1)

    def _draw_run(self, listed: Listed, width: int) -> Text:
        run, depth = listed
        day, clock = when(run.started).split()
        lead = clock if when(time.time()).startswith(day) else day[5:]
        left = styled.line(
            styled.muted(f"{'  ' * depth}  └ " if depth else f"{lead} "), run.about or run.id
        )
        right, agents = Text(), len(self._found.families.children(run.id))
        if run.results.get(CallResult.FAILED):
            right += styled.line(("✗ ", "red"))
        if agents and run.id not in self.unfolded:
            right += styled.line((f"+{agents} ", "blue"))
        if run.identity in self._found.costs:
            return styled.spread(left, right + dollars(self._found.costs[run.identity]), width)
        return styled.spread(left, right + styled.muted(count(run.calls, "call")), width)
