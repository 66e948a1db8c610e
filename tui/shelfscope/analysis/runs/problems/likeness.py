"""What the detectors of loops share: which calls may be one loop, and which results are equal."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import TypeVar

from shelfscope.base.jsontext import pretty
from shelfscope.runs.model import Call, Detail, Event, EventKind, Run

T = TypeVar("T")

# The sizes of equal results may differ by so many bytes, as "9 ms" and "120 ms" do.
_SIZE_SLACK = 32
# A field that tells of the request and not of its answer, in JSON, in a repr or in plain text.
_INCIDENTAL = re.compile(
    r"(?i)\b(?:(?:req(?:uest)?|trace|span|correlation|call|chunk|query|search)[_ -]?(?:uu)?id"
    r"|(?:took|elapsed|latency|(?:wall|response|query|search|execution|processing)[_ -]?time)"
    r"(?:_?(?:ms|s|secs?|seconds|millis|time))?|(?:duration|time)_?(?:ms|millis)"
    r"|timestamp|(?:fetched|retrieved|generated|served)_?at)"
    r"""[\\"']*(?: ?[:=] ?[\\"']*| (?=\d))[\w.:+-]+(?: \d\d:[\d:.+]+)?"""
)
_WAITING = re.compile(
    r"(?i)\b(pending|running|queued|waiting|processing|starting|building|in[ _-]progress"
    r"|not (yet|ready|done|finished))\b"
)


def calls_by_question(run: Run) -> Iterator[list[Event]]:
    """The events of the calls that were made between one message from the user and the next."""
    steps = (e for e in run.events if e.kind is EventKind.CALL or e.kind is EventKind.USER)
    for is_call, group in groupby(steps, lambda event: event.kind is EventKind.CALL):
        if is_call:
            yield list(group)


def may_be_equal(one: Call, other: Call) -> bool:
    """Whether two calls may have one result, as far as can be told without reading it."""
    is_near_in_size = abs(one.size - other.size) <= _SIZE_SLACK
    return one.name == other.name and one.result is other.result and is_near_in_size


def gist(detail: Detail) -> str:
    """A result's text without the ids and the timings that differ in every request."""
    value = detail.answer if detail.error is None else detail.error
    return _without_incidentals(value if isinstance(value, str) else pretty(value, None))


@lru_cache(maxsize=4)
def _without_incidentals(text: str) -> str:
    """It is cached, because the calls of a loop often have the very same result."""
    rest = _INCIDENTAL.sub("", text)
    # If there is nothing else, then the id or the time is the answer.
    return rest if any(map(str.isalnum, rest)) else text


def says_to_wait(result: str) -> bool:
    """Whether a result says that some work is still going on."""
    return bool(_WAITING.search(result[:200]))


def streaks(
    items: Sequence[T], is_like: Callable[[T, T], bool], period: int = 1
) -> Iterator[range]:
    """Each longest stretch of indexes in which every item is like the one `period` before it."""
    later = range(period, len(items))
    for is_repeat, group in groupby(later, lambda n: is_like(items[n - period], items[n])):
        if is_repeat:
            indexes = list(group)
            yield range(indexes[0] - period, indexes[-1] + 1)
