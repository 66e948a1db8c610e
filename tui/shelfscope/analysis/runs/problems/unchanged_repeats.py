"""Finds a call, or a round of a few calls, that a run repeats with no change in the results."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from shelfscope.analysis.runs.problems.likeness import (
    calls_by_question,
    gist,
    may_be_equal,
    says_to_wait,
    streaks,
)
from shelfscope.runs.failure_series import SHORTEST_LOOP
from shelfscope.runs.model import Answerer, Call, CallResult, Event, Run

_LONGEST_ROUND = 4
# The end of a wait is looked for among so many later calls.
_LONGEST_WAIT = 20


class Outcome(NamedTuple):
    """A call's tool and arguments, with the gist of its result."""

    name: str
    args: Any
    result: str


class Repeats(NamedTuple):
    """Calls that go through the same `round` three or more times."""

    calls: list[Call]
    round: list[Outcome]


def unchanged_repeats(run: Run) -> Iterator[Repeats]:
    """The run's loops of this kind. None spans a user's message, or is a wait that ended."""
    if run.answered_by == Answerer.TRIAL:
        return

    def look_alike(one: Event, other: Event) -> bool:
        return one.text == other.text and may_be_equal(run.calls[one.at], run.calls[other.at])

    for events in calls_by_question(run):
        calls = [run.calls[event.at] for event in events]
        # A long stretch may look alike at every period, and is read only once.
        known: dict[int, Outcome] = {}
        for period in range(1, _LONGEST_ROUND + 1):
            for alike in streaks(events, look_alike, period):
                if len(alike) < SHORTEST_LOOP * period:
                    continue
                if unread := [n for n in alike if n not in known]:
                    read = _outcomes(run, [calls[n] for n in unread])
                    known.update(zip(unread, read, strict=True))
                outcomes = [known[n] for n in alike]
                for equal in streaks(outcomes, operator.eq, period):
                    start, end = alike.start + equal.start, alike.start + equal.stop
                    found = Repeats(calls[start:end], outcomes[equal.start : equal.start + period])
                    later = calls[end : end + _LONGEST_WAIT]
                    if _is_loop(found) and not _was_waiting(run, found.round, later):
                        yield found


def _outcomes(run: Run, calls: Sequence[Call]) -> list[Outcome]:
    pairs = zip(calls, run.details(calls), strict=True)
    return [Outcome(call.name, detail.args, gist(detail)) for call, detail in pairs]


def _is_loop(found: Repeats) -> bool:
    period = len(found.round)
    first_round = found.calls[:period]
    # A tool that the provider ran may have no result to compare.
    has_results = all(call.answered_at is not None for call in first_round)
    if len(found.calls) < SHORTEST_LOOP * period or not has_results:
        return False
    if period == 1:
        # Failures are a loop of another kind.
        return first_round[0].result is CallResult.OK
    rotations = (found.round[n:] + found.round[:n] for n in range(1, period))
    is_shorter_round = found.round in rotations
    # Two pictures may differ, although the text that stands for them is the same.
    return not is_shorter_round and not any("[image" in each.result for each in found.round)


def _was_waiting(run: Run, repeated: Sequence[Outcome], later: Sequence[Call]) -> bool:
    """Whether a repeated call went on to give another result, as one that polls does."""
    if any(says_to_wait(each.result) for each in repeated):
        later = [call for call in later if call.answered]
    else:
        later = [call for call in later[: len(repeated)] if call.result is CallResult.OK]
    return any(
        (new.name, new.args) == (old.name, old.args) and new not in repeated
        for new in _outcomes(run, later)
        for old in repeated
    )
