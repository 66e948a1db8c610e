"""The log of one server: the messages sent and received, and its error output."""

import time
from collections import deque
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from shelfscope.base.text import clip

MAX_LINES, _MAX_LINE_LENGTH = 1000, 4000
_MOST_UNCUT = 16_000_000


class Channel(StrEnum):
    """Where a line came from."""

    SENT = "→"
    RECEIVED = "←"
    STDERR = "stderr"
    OURS = "note"


class Line(NamedTuple):
    """One log line. `time` is in Unix seconds."""

    time: float
    channel: Channel
    text: str


class ServerLog:
    """Keeps the most recent lines, each cut short, with secrets removed by `redact`."""

    def __init__(self) -> None:
        self.lines: deque[Line] = deque(maxlen=MAX_LINES)
        self.redact: Callable[[str], str] = lambda text: text
        self._uncut: dict[Line, str] = {}

    def add(self, channel: Channel, text: str) -> None:
        start = self.redact(text[: 4 * _MAX_LINE_LENGTH])
        self.lines.append(Line(time.time(), channel, clip(start, _MAX_LINE_LENGTH)))
        if max(len(text), len(start)) > _MAX_LINE_LENGTH:
            self._uncut[self.lines[-1]] = text
            while len(self._uncut) > 1 and (
                len(self._uncut) > MAX_LINES or sum(map(len, self._uncut.values())) > _MOST_UNCUT
            ):
                del self._uncut[next(iter(self._uncut))]

    def whole(self, line: Line) -> str:
        """The line's full text, if it is among the newest long ones; else as it was cut."""
        return self.redact(self._uncut[line]) if line in self._uncut else line.text

    def stderr(self, since: float) -> str:
        return "\n".join(
            line.text
            for line in self.lines
            if line.channel is Channel.STDERR and line.time >= since
        )
