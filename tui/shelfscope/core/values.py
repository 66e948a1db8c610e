"""The small frozen values that a program hands to a Catalog and gets back from it.

Making dataclasses takes a sixth of a short command's time. So files are read into the named tuples
of `entries` and `modes`, and this module is imported only where one of its values is wanted.
"""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeAlias

from shelfscope.core.entries import CostTier, Effect, Render, Temporal, Tool, checked_schema
from shelfscope.core.errors import AxError, invalid
from shelfscope.core.jsontext import exact
from shelfscope.core.modes import CHAT_SPEC, WORK_SPEC, ModeSpec

_CHOICES: dict[str, type[StrEnum]] = {
    "effect": Effect,
    "cost_tier": CostTier,
    "render": Render,
    "temporal": Temporal,
}


@dataclass(frozen=True, slots=True)
class ToolMeta:
    """A tool as it is offered to a Catalog. `params` is its input schema.
    A field of the wrong kind raises an AxError. An enum's value, such as "read", stands for it."""

    name: str
    disclosure: str
    params: dict[str, Any]
    effect: Effect
    cost_tier: CostTier
    timeout_ms: int | None
    render: Render
    temporal: Temporal

    def __post_init__(self) -> None:
        for name, kind in _CHOICES.items():
            if isinstance(getattr(self, name), kind):
                continue
            if getattr(self, name) not in list(kind):
                raise self._wrong(name, f"one of {', '.join(kind)}")
            object.__setattr__(self, name, kind(getattr(self, name)))
        for name in ("name", "disclosure"):
            if not isinstance(getattr(self, name), str):
                raise self._wrong(name, "text")
        if not isinstance(self.params, dict | bool):
            raise self._wrong("params", "a JSON Schema")
        timeout = self.timeout_ms
        if timeout is not None and (type(timeout) not in (int, float) or not timeout >= 0):
            raise self._wrong("timeout_ms", "None or a number of milliseconds")

    def checked(self) -> Tool:
        """Raises an AxError if it cannot be admitted."""
        return Tool(
            self.name,
            self.disclosure,
            checked_schema(self.name, self.disclosure, self.params),
            self.effect,
            self.cost_tier,
            self.timeout_ms,
            self.render,
            self.temporal,
        )

    def _wrong(self, name: str, wanted: str) -> AxError:
        subject = f"`{name}` of {self.name!r} is {getattr(self, name)!r:.80}"
        return invalid("make a ToolMeta", subject, f"Give {wanted}.")


@dataclass(frozen=True, slots=True)
class ToolDef:
    """A tool as it is sent with a request."""

    name: str
    description: str
    input_schema: dict[str, Any]

    @classmethod
    def of(cls, tool: Tool) -> "ToolDef":
        return cls(tool.name, tool.description, json.loads(tool.schema))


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
class CatalogEntry:
    """A skill. `expansion` is its address if it is kept, and its text if it is carried."""

    name: str
    disclosure: str
    expansion: str
    hash: str | None = None
    package: str | None = None


@dataclass(frozen=True, slots=True)
class Mode:
    """`core` holds tool names or shell-style patterns, such as `git_*`."""

    name: str
    disclosure: str
    text: str
    core: tuple[str, ...]

    def __post_init__(self) -> None:
        # A caller's list could change after `set_mode`.
        object.__setattr__(self, "core", tuple(self.core))

    def spec(self) -> ModeSpec:
        return ModeSpec(self.name, self.disclosure, self.text, self.core)


CHAT, WORK = Mode(*CHAT_SPEC), Mode(*WORK_SPEC)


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
