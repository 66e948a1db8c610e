"""Finds the calls of one tool that kept failing on one target."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from shelfscope.base.jsontext import pretty
from shelfscope.runs.call_arguments import is_command, target_of
from shelfscope.runs.model import Answerer, Call, CallResult, Run

SHORTEST_LOOP = 3
# How alike, out of 100, two commands or two sets of arguments with no target must be.
_ALIKE = 80
# A call is tested for likeness against only this many of the latest series.
_MOST_COMPARED = 16
# A `cd` to an absolute path before a command, and the folders of a path that is no URL.
_ABSOLUTE_CD = re.compile(r"""^cd ["']?[/~][^;&]*(&&|;) *""")
_FOLDERS = re.compile(r"""(?<![^\s"'=])[\w.~@/-]*/(?=[\w.-])""")


@dataclass
class Series:
    """The failures of one tool on one target so far."""

    # Whether a call that is only like the first one continues the series.
    takes_similar: bool
    calls: list[Call] = field(default_factory=list)
    arguments: list[Any] = field(default_factory=list)

    @property
    def has_same_arguments(self) -> bool:
        return all(other == self.arguments[0] for other in self.arguments[1:])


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


def _similar_series(text: str, open_series: dict[str, Series]) -> Series | None:
    # It is slow to load, and most listings never get here. It is not imported from the submodule,
    # which can fail while another thread imports the package.
    from rapidfuzz import fuzz

    for first_text, series in islice(reversed(open_series.items()), _MOST_COMPARED):
        if series.takes_similar and fuzz.ratio(first_text, text) >= _ALIKE:
            return series
    return None


def _series_of_failures(run: Run, calls: Sequence[Call]) -> Iterator[Series]:
    """Groups the failures among one tool's calls. A success on the same target ends a series."""
    open_series: dict[str, Series] = {}
    for call, args in zip(calls, run.fetch([call.asked_at for call in calls]), strict=True):
        text = _attempt(args, run.workspace)
        # Two files with like names are different targets, but two like commands are one attempt.
        takes_similar = not target_of(args) or is_command(args)
        if not takes_similar and text not in open_series:
            latest = islice(reversed(open_series), _MOST_COMPARED)
            text = next((known for known in latest if _is_same_file(known, text)), text)
        series = open_series.get(text)
        if series is None and takes_similar and open_series:
            series = _similar_series(text, open_series)
        if call.failed:
            if series is None:
                series = open_series[text] = Series(takes_similar)
            series.calls.append(call)
            series.arguments.append(args)
        elif text in open_series:
            yield open_series.pop(text)
        elif series:
            # A similar call has worked, so from now on only the very same call is a repeat.
            series.takes_similar = False
    yield from open_series.values()


def repeated_series(run: Run) -> Iterator[Series]:
    """Each series of three or more failures, or of two with the very same arguments."""
    if run.answered_by == Answerer.TRIAL:
        # Samples are meant to repeat each other.
        return
    failing_tools = {call.name for call in run.calls if call.failed}
    calls_by_tool = defaultdict(list)
    for call in run.calls:
        if call.name in failing_tools and (call.failed or call.result is CallResult.OK):
            calls_by_tool[call.name].append(call)
    for calls in calls_by_tool.values():
        failures = [index for index, call in enumerate(calls) if call.failed]
        if len(failures) < 2:
            continue
        # A success only ends a series. If no two failures are alike, no success need be read.
        alone = _series_of_failures(run, [calls[index] for index in failures])
        if all(len(series.calls) == 1 for series in alone):
            continue
        # Calls before the first failure and after the last change no series, so they are not read.
        for series in _series_of_failures(run, calls[failures[0] : failures[-1] + 1]):
            if len(series.calls) >= (2 if series.has_same_arguments else SHORTEST_LOOP):
                yield series


def has_repeated_failure(run: Run) -> bool:
    """Whether the run gets the `repeated-failure` finding."""
    return any(repeated_series(run))
