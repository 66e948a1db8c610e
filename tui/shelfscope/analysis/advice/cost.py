"""What a turn costs in bytes, and what it would cost if every entry were sent in full."""

from bisect import bisect_left
from typing import NamedTuple

from shelfscope.base.text import size
from shelfscope.prompts.dialects import tools_text
from shelfscope.sources.snapshot import Snapshot


class Cost(NamedTuple):
    """`in_full` has every admitted tool's definition and skill's file in place of the index."""

    tools: int
    resident: int
    in_full: int

    @property
    def turn(self) -> int:
        return self.tools + self.resident


def cost(snapshot: Snapshot) -> Cost:
    """The bytes of one turn in the Snapshot's mode."""
    view = snapshot.view
    tools = bisect_left(view.listed, True, key=lambda entry: entry.kind == "skill")
    framing = size(view.preamble()) + len("[]") + tools - 1
    in_full = framing + snapshot.admitted_bytes
    return Cost(size(tools_text(view)), size(view.render()), in_full)
