"""Reads the WHEN of `--since` and `--until`, in local time."""

import argparse
import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AGO = re.compile(
    r"(\d+(?:\.\d+)?) ?(s|sec|secs|seconds?|m|min|mins|minutes?|h|hrs?|hours?|d|days?|w|weeks?)"
    r"( ago)?"
)
_DAY = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?")
_DAYS_AGO = {"today": 0, "yesterday": 1}


class When(NamedTuple):
    """A day or a moment, in Unix seconds. `end` is the first moment that is after a day."""

    text: str
    start: float
    end: float


def parse_when(typed: str) -> When:
    """Raises an ArgumentTypeError that lists the forms."""
    text = " ".join(typed.split())
    try:
        if day := _day_of(text.lower()):
            # The next midnight is not always 24 hours away.
            start, end = (datetime.combine(d, time()) for d in (day, day + timedelta(1)))
            return When(text, start.timestamp(), end.timestamp())
        moment = _moment_of(text.lower())
    except (ValueError, OverflowError, OSError):
        raise argparse.ArgumentTypeError(
            f"{typed!r} is not a day or a time. Give one such as 2026-12-01, 20261201, "
            "2026-12-01T14:30, 14:30, 7d, 2h, today or yesterday"
        ) from None
    return When(text, moment, moment)


def _day_of(text: str) -> date | None:
    if text in _DAYS_AGO:
        return date.today() - timedelta(_DAYS_AGO[text])
    if found := _DAY.fullmatch(text):
        return date(*map(int, filter(None, found.groups())))
    return None


def _moment_of(text: str) -> float:
    now = datetime.now()
    if text == "now":
        return now.timestamp()
    if found := _AGO.fullmatch(text):
        return now.timestamp() - float(found[1]) * _SECONDS[found[2][0]]
    if found := _CLOCK.fullmatch(text):
        clock = time(int(found[1]), int(found[2]), int(found[3] or 0))
        return datetime.combine(now.date(), clock).timestamp()
    if text.isdecimal():
        # Python would read some long numbers as a day and an hour.
        raise ValueError(text)
    return datetime.fromisoformat(text.upper()).timestamp()
