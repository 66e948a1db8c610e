"""Finds calls that a run made again and again, to no effect."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

# Not from the submodule: that can fail while another thread imports the package.
from rapidfuzz import fuzz

from shelfscope.analysis.runs.arguments import edit_of, is_command, target_of
from shelfscope.base.jsontext import pretty
from shelfscope.hosts import registry
from shelfscope.runs.model import Call, CallResult, EventKind, Run

SHORTEST_LOOP = 3
# How alike, out of 100, two commands or two sets of arguments with no target must be.
_ALIKE = 80
_MOST_OPEN = 16


class Loop(NamedTuple):
    """`target` is empty if the calls have none. `advice` is empty if none fits."""

    calls: list[Call]
    target: str
    advice: str


def advice_on_failure(run: Run, call: Call, args: Any) -> str:
    """What the user can do about a call that keeps failing."""
    if is_command(args) or call.name.lower() in ("bash", "shell", "exec"):
        # The command's own failure, such as a test's, is the agent's task and not a fault.
        return ""
    if edit_of(args):
        return "Tell the agent to read the file again after a failed edit."
    is_built_in = (run.host or run.source) in registry.names() and not call.name.startswith("mcp")
    return "" if is_built_in else "Make the tool's error message say what to do instead."


class _Series(NamedTuple):
    calls: list[Call]
    args: Any
    # The target, or else all of the arguments as text.
    text: str
    is_exact: bool


def _series_of(call: Call, args: Any) -> _Series:
    target = target_of(args)
    is_exact = bool(target) and not is_command(args)
    return _Series([call], args, (target or pretty(args, None))[:1000], is_exact)


def _failing(run: Run) -> Iterator[_Series]:
    """A series ends when the same tool succeeds on the same target."""
    names = {call.name for call in run.calls if call.failed}
    failures = defaultdict(list)
    for call in run.calls:
        if call.name in names and call.result is not CallResult.REFUSED:
            failures[call.name].append(call)
    for calls in failures.values():
        if sum(call.failed for call in calls) < SHORTEST_LOOP:
            continue
        open_series: list[_Series] = []
        for call, args in zip(calls, run.fetch([call.asked_at for call in calls]), strict=True):
            new = _series_of(call, args)
            least = 100 if new.is_exact else _ALIKE
            same = next((s for s in open_series if fuzz.ratio(s.text, new.text) >= least), None)
            if call.failed and same:
                same.calls.append(call)
            elif call.failed:
                open_series.append(new)
            elif same:
                yield open_series.pop(open_series.index(same))
            if len(open_series) > _MOST_OPEN:
                yield open_series.pop(0)
        yield from open_series


def _repeating(run: Run) -> Iterator[_Series]:
    """The same call, with the same result, several times in a row."""
    steps = ((run.calls[e.at], e.text) for e in run.events if e.kind is EventKind.CALL)
    for (_, result, *_), group in groupby(
        steps, lambda s: (s[0].name, s[0].result, s[0].size, s[1])
    ):
        calls = [call for call, _ in group]
        if len(calls) >= SHORTEST_LOOP and result is CallResult.OK:
            first, *others = run.details(calls)
            if all(other == first for other in others):
                yield _series_of(calls[0], first.args)._replace(calls=calls)


def loops(run: Run) -> list[Loop]:
    """The loops of failing calls, then those of calls that only repeat."""
    return [
        Loop(
            calls,
            target_of(args, run.workspace),
            advice_on_failure(run, calls[0], args) if calls[0].failed else "",
        )
        for calls, args, _, _ in (*_failing(run), *_repeating(run))
        if len(calls) >= SHORTEST_LOOP
    ]
