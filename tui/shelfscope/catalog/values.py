"""Tool definitions, tool calls and expansions: the values that a Catalog exchanges with a model."""

import json
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from shelfscope.base.errors import invalid
from shelfscope.base.jsontext import exact
from shelfscope.catalog.entries import ToolMeta


@dataclass(frozen=True, slots=True)
class ToolDef:
    """A tool as it is sent with a request."""

    name: str
    description: str
    input_schema: dict[str, Any]

    @classmethod
    def of(cls, tool: ToolMeta) -> "ToolDef":
        return cls(tool.name, tool.disclosure, json.loads(tool.schema))


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call that a model asks for."""

    id: str
    name: str
    args: Any = field(default_factory=dict)

    def action(self) -> bytes:
        """What the call does, as the bytes that its key is derived from. The id is not in it."""
        try:
            return (self.name + exact(self.args, sort_keys=True)).encode()
        except ValueError as error:
            raise invalid(
                "form a call's action",
                f"the call to {self.name!r} has no exact bytes: {error}",
                "Send plain JSON, with finite numbers and whole Unicode characters.",
            ) from None


@dataclass(frozen=True, slots=True)
class SkillAt:
    """An expansion that is a place to open."""

    addr: str
    package: str | None = None


@dataclass(frozen=True, slots=True)
class Said:
    """An expansion that is the text itself."""

    text: str


Expansion: TypeAlias = SkillAt | Said
