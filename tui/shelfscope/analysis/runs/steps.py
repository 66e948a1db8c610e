"""The one walk of a run's timeline. `show`, the Runs pane and the HTML page each draw its steps."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from shelfscope.analysis.runs.cache_breaks import CacheBreak
from shelfscope.analysis.runs.report import RunReport
from shelfscope.runs.library import child_of
from shelfscope.runs.model import Call, CallResult, Event, EventKind, Run, Turn
from shelfscope.runs.stop_reasons import stop_of
from shelfscope.runs.summary import Summary

# Sub-agents are followed to this depth, so that a record in which one starts itself still ends.
_DEEPEST = 8

# Gives the run of the sub-agent that a call started, or None to leave its steps out.
OpenChild: TypeAlias = Callable[[Run, Call], Run | None]


class Step(NamedTuple):
    """An event, with the run that it belongs to. `depth` is 0, or more inside a sub-agent."""

    run: Run
    event: Event
    depth: int = 0

    @property
    def turn(self) -> Turn | None:
        """The turn that this step begins, if it begins one."""
        return self.run.turns[self.event.turn] if self.event.kind is EventKind.TURN else None

    @property
    def call(self) -> Call | None:
        """The call that this step is, if it is one."""
        return self.run.calls[self.event.at] if self.event.kind is EventKind.CALL else None

    def cost(self, report: RunReport | None) -> float | None:
        """What the turn cost, if the report has it."""
        return report.costs[self.event.turn] if report and self._is_turn_of(report) else None

    def cache_break(self, report: RunReport | None) -> CacheBreak | None:
        """The turn's cache break, if the report has one."""
        return report.breaks.get(self.event.turn) if report and self._is_turn_of(report) else None

    def _is_turn_of(self, report: RunReport) -> bool:
        """A report has no turn of a sub-agent, and none that was appended after it was made."""
        return self.turn is not None and not self.depth and self.event.turn < len(report.costs)

    def is_problem(self, report: RunReport | None) -> bool:
        """Whether this is a call that is not `ok`, an error, or a turn with a fault."""
        if call := self.call:
            return call.result is not CallResult.OK
        if (turn := self.turn) and stop_of(turn):
            return True
        return self.event.kind is EventKind.ERROR or self.cache_break(report) is not None


def walk(
    run: Run, open_child: OpenChild, events: Iterable[Event] | None = None, depth: int = 0
) -> Iterator[Step]:
    """The run's steps in order, with each sub-agent's steps after the call that started it.

    If `events` is given, only those events of the run itself are walked.
    """
    for event in run.events if events is None else events:
        step = Step(run, event, depth)
        yield step
        if depth < _DEEPEST and (call := step.call) and (child := open_child(run, call)):
            yield from walk(child, open_child, depth=depth + 1)


class SubAgents:
    """Opens a run's sub-agents for a walk, each under the first call that leads to it."""

    def __init__(self, agents: Iterable[Summary], open_run: Callable[[Summary], Run]) -> None:
        self._unopened = list(agents)
        self._open_run = open_run

    def open_child(self, run: Run, call: Call) -> Run | None:
        child = child_of(run, call, self._unopened)
        if child is None:
            return None
        self._unopened.remove(child)
        return self._open_run(child)

    def without_a_call(self) -> Iterator[Run]:
        """Opens those that no walk has reached so far, such as a request for a title."""
        while self._unopened:
            yield self._open_run(self._unopened.pop(0))
