"""What a turn costs in bytes, and what it would cost if every entry were sent in full."""

from bisect import bisect_left
from typing import NamedTuple

from shelfscope.base.jsontext import compact
from shelfscope.base.text import size
from shelfscope.catalog.catalog import CatalogView
from shelfscope.prompts.dialects import in_dialect
from shelfscope.sources.snapshot import Snapshot


class Cost(NamedTuple):
    """`in_full` has every admitted tool's definition and skill's file in place of the index."""

    tools: int
    resident: int
    in_full: int

    @property
    def turn(self) -> int:
        return self.tools + self.resident


def tools_text(catalog: CatalogView, dialect: str = "anthropic") -> str:
    """`tool_defs` as it goes over the wire."""
    return compact([in_dialect(tool, dialect) for tool in catalog.tool_defs()])


def cost(snapshot: Snapshot) -> Cost:
    """The bytes of one turn in the Snapshot's mode."""
    view = snapshot.view
    tools = bisect_left(view.listed, True, key=lambda entry: entry.kind == "skill")
    framing = size(view.preamble()) + len("[]") + tools - 1
    in_full = framing + snapshot.admitted_bytes
    return Cost(size(tools_text(view)), size(view.render()), in_full)
