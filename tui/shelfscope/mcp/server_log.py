"""The log of one server: the messages sent and received, and its error output."""

import time
from collections import deque
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from shelfscope.core.text import clip

MAX_LINES, _MAX_LINE_LENGTH = 1000, 4000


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
    """Keeps the most recent lines, each truncated, with secrets removed by `redact`."""

    def __init__(self) -> None:
        self.lines: deque[Line] = deque(maxlen=MAX_LINES)
        self.redact: Callable[[str], str] = lambda text: text

    def add(self, channel: Channel, text: str) -> None:
        self.lines.append(
            Line(
                time.time(),
                channel,
                clip(self.redact(text[: 4 * _MAX_LINE_LENGTH]), _MAX_LINE_LENGTH),
            )
        )

    def stderr(self, since: float) -> str:
        return "\n".join(
            line.text
            for line in self.lines
            if line.channel is Channel.STDERR and line.time >= since
        )
