"""What passed between us and one server, and what it wrote to stderr, in order."""

import time
from collections import deque
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from shelfscope.core.text import clip

MOST_LINES, _LONGEST_LINE = 1000, 4000


class Channel(StrEnum):
    """Where a line came from."""

    SENT = "→"
    RECEIVED = "←"
    STDERR = "stderr"
    OURS = "note"


class Line(NamedTuple):
    """`time` is in Unix seconds."""

    time: float
    channel: Channel
    text: str


class ServerLog:
    """Only the last lines are kept, each cut short, and with secrets blanked by `redact`."""

    def __init__(self) -> None:
        self.lines: deque[Line] = deque(maxlen=MOST_LINES)
        self.redact: Callable[[str], str] = lambda text: text

    def add(self, channel: Channel, text: str) -> None:
        self.lines.append(
            Line(time.time(), channel, clip(self.redact(text[: 4 * _LONGEST_LINE]), _LONGEST_LINE))
        )

    def stderr(self, since: float) -> str:
        return "\n".join(
            line.text
            for line in self.lines
            if line.channel is Channel.STDERR and line.time >= since
        )
