"""Finds calls that a run made again and again, to no effect.

Both the `repeated-failure` finding and the verdict's `loop` line come from here, so they agree.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any, NamedTuple

# Not from the submodule: that can fail while another thread imports the package.
from rapidfuzz import fuzz

from shelfscope.analysis.runs.arguments import edit_of, is_command, target_of
from shelfscope.base.jsontext import pretty
from shelfscope.hosts import registry
from shelfscope.runs.model import Answerer, Call, CallResult, EventKind, Run
from shelfscope.runs.stop_reasons import Stop, stop_of

SHORTEST_LOOP = 3
# How alike, out of 100, two commands or two sets of arguments with no target must be.
_ALIKE = 80
# A call is tested for likeness against only this many of the latest series.
_MOST_COMPARED = 16
# A `cd` to an absolute path before a command, and the folders of a path that is no URL.
_ABSOLUTE_CD = re.compile(r"""^cd ["']?[/~][^;&]*(&&|;) *""")
_FOLDERS = re.compile(r"""(?<![^\s"'=])[\w.~@/-]*/(?=[\w.-])""")


class Loop(NamedTuple):
    """Calls of one tool that kept failing, or kept giving the same result."""

    calls: list[Call]
    # The file, command or query of the first call. It is empty if the call has none.
    target: str
    # What the user can do about it. It is empty if no advice fits.
    advice: str
    has_same_arguments: bool


@dataclass
class _Series:
    """The failures of one tool on one target so far."""

    # Whether a call that is only like the first one continues the series.
    takes_similar: bool
    calls: list[Call] = field(default_factory=list)
    arguments: list[Any] = field(default_factory=list)


def is_cut_off(run: Run, call: Call) -> bool:
    """Whether the answer reached its limit inside this call, which is then its last."""
    stop = stop_of(run.turns[call.turn]) if 0 <= call.turn < len(run.turns) else None
    if stop not in (Stop.OUTPUT_LIMIT, Stop.CONTEXT_WINDOW):
        return False
    following = run.calls[call.seq + 1 : call.seq + 2]
    return not following or following[0].turn != call.turn


def advice_on_failure(run: Run, calls: Sequence[Call], args: Any) -> str:
    """What to do about `calls`, which all failed, or nothing. `args` are those of the first."""
    if 2 * sum(is_cut_off(run, call) for call in calls) >= len(calls):
        return "The answers were cut off inside these calls. Fix that first."
    call = calls[0]
    if is_command(args) or call.name.lower() in ("bash", "shell", "exec"):
        # The command's own failure, such as a test's, is the agent's task and not a fault.
        return ""
    if edit_of(args):
        return "Tell the agent to read the file again after a failed edit."
    is_built_in = (run.host or run.source) in registry.names() and not call.name.startswith("mcp")
    return "" if is_built_in else "Make the tool's error message say what to do instead."


def _attempt(args: Any, folder: str | None) -> str:
    """What a call tries to do, written so that an absolute and a relative path read the same."""
    target = target_of(args, folder)
    if is_command(args):
        return _FOLDERS.sub("", _ABSOLUTE_CD.sub("", target[:1000]))
    return (target.removeprefix("./") or pretty(args, None))[:1000]


def _is_same_file(one: str, other: str) -> bool:
    """Whether one is an absolute path, and the other a relative path that it ends with."""
    relative, absolute = sorted((one, other), key=len)
    return absolute.startswith("/") and absolute.endswith(f"/{relative}")


def _similar_series(text: str, open_series: dict[str, _Series]) -> _Series | None:
    for first_text, series in islice(reversed(open_series.items()), _MOST_COMPARED):
        if series.takes_similar and fuzz.ratio(first_text, text) >= _ALIKE:
            return series
    return None


def _series_of_failures(run: Run, calls: Sequence[Call]) -> Iterator[_Series]:
    """Groups the failures among one tool's calls. A success on the same target ends a series."""
    open_series: dict[str, _Series] = {}
    for call, args in zip(calls, run.fetch([call.asked_at for call in calls]), strict=True):
        text = _attempt(args, run.workspace)
        # Two files with like names are different targets, but two like commands are one attempt.
        takes_similar = not target_of(args) or is_command(args)
        if not takes_similar and text not in open_series:
            latest = islice(reversed(open_series), _MOST_COMPARED)
            text = next((known for known in latest if _is_same_file(known, text)), text)
        series = open_series.get(text)
        if series is None and takes_similar:
            series = _similar_series(text, open_series)
        if call.failed:
            if series is None:
                series = open_series[text] = _Series(takes_similar)
            series.calls.append(call)
            series.arguments.append(args)
        elif text in open_series:
            yield open_series.pop(text)
        elif series:
            # A similar call has worked, so from now on only the very same call is a repeat.
            series.takes_similar = False
    yield from open_series.values()


def repeated_failures(run: Run) -> list[Loop]:
    """Three or more failures of one tool on one target, or two with the very same arguments."""
    if run.answered_by == Answerer.TRIAL:
        # Samples are meant to repeat each other.
        return []
    failing_tools = {call.name for call in run.calls if call.failed}
    calls_by_tool = defaultdict(list)
    for call in run.calls:
        if call.name in failing_tools and (call.failed or call.result is CallResult.OK):
            calls_by_tool[call.name].append(call)
    found = []
    for calls in calls_by_tool.values():
        if sum(call.failed for call in calls) < 2:
            continue
        for series in _series_of_failures(run, calls):
            first, *others = series.arguments
            is_same = all(other == first for other in others)
            if len(series.calls) >= (2 if is_same else SHORTEST_LOOP):
                advice = advice_on_failure(run, series.calls, first)
                found.append(Loop(series.calls, target_of(first, run.workspace), advice, is_same))
    return found


def unchanged_repeats(run: Run) -> Iterator[Loop]:
    """The same successful call, with the same result, three or more times in a row."""
    if run.answered_by == Answerer.TRIAL:
        return

    def outline(step: tuple[Call, str]) -> tuple[object, ...]:
        call, preview = step
        return call.name, call.result, call.size, preview

    steps = ((run.calls[e.at], e.text) for e in run.events if e.kind is EventKind.CALL)
    for _, group in groupby(steps, outline):
        calls = [call for call, _ in group]
        # A tool that the provider ran may have no result to compare.
        has_result = calls[0].result is CallResult.OK and calls[0].answered_at is not None
        if len(calls) >= SHORTEST_LOOP and has_result:
            first, *others = run.details(calls)
            if all(other == first for other in others):
                yield Loop(calls, target_of(first.args, run.workspace), "", True)
