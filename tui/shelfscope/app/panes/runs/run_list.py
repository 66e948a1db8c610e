"""The list of runs, with sub-agents folded under their parent, and forks under their original."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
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
    """A run, and how many levels of sub-agents or forks down it is."""

    run: Summary
    depth: int


def _with_forks_under_originals(runs: Sequence[Summary]) -> Iterator[Listed]:
    """The runs in their order, but with each fork after the older run that it was forked from."""
    started = {run.id: run.started for run in runs}
    forks: dict[str | None, list[Summary]] = defaultdict(list)
    waiting = []
    for run in reversed(runs):
        if run.is_fork and started.get(run.parent or "", math.inf) < run.started:
            forks[run.parent].append(run)
        else:
            waiting.append(Listed(run, 0))
    while waiting:
        listed = waiting.pop()
        yield listed
        depth = min(listed.depth + 1, _DEEPEST)
        waiting += [Listed(fork, depth) for fork in forks.pop(listed.run.id, ())]


class RunList(Picker[Listed]):
    """`unfolded` has the ids of the runs whose sub-agents are listed."""

    def __init__(self) -> None:
        super().__init__(self._draw_run, lambda listed: listed.run.identity, "run-list")
        self.unfolded: set[str] = set()
        self._found = RunsState()

    def take(self, found: RunsState, everywhere: bool) -> None:
        self._found = found
        runs = _with_forks_under_originals(found.families.top_level)
        self.show([each for run, depth in runs for each in self._family(run, depth)])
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
            styled.muted(f"{'  ' * depth}  └ " if depth else f"{lead} "),
            ("fork " if run.is_fork else "", "blue"),
            run.about or run.id,
        )
        right, agents = Text(), len(self._found.families.children(run.id))
        if run.results.get(CallResult.FAILED):
            right += styled.line(("✗ ", "red"))
        if agents and run.id not in self.unfolded:
            right += styled.line((f"+{agents} ", "blue"))
        if run.identity in self._found.costs:
            return styled.spread(left, right + dollars(self._found.costs[run.identity]), width)
        return styled.spread(left, right + styled.muted(count(run.calls, "call")), width)
