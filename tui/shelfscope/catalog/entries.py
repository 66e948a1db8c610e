"""The tools and skills that a Catalog admits, and the checks that they must pass."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from shelfscope.base.errors import AxError, invalid
from shelfscope.base.jsontext import compact, exact

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


class Effect(StrEnum):
    """What running a tool can do to the world."""

    READ = "read"
    WRITE = "write"
    EGRESS = "egress"
    CONNECTOR = "connector"
    SPAWN = "spawn"
    GOVERN = "govern"
    SPEND = "spend"


class CostTier(StrEnum):
    """How dear a call is."""

    FREE = "free"
    LIGHT = "light"
    HEAVY = "heavy"


class Render(StrEnum):
    """How a tool's result is best shown."""

    GENERIC = "generic"
    TERMINAL = "terminal"
    DIFF = "diff"


class Temporal(StrEnum):
    """Whether a result depends on when it was asked for."""

    TIMELESS = "timeless"
    TIMESTAMPED = "timestamped"


_ENUM_FIELDS: dict[str, type[StrEnum]] = {
    "effect": Effect,
    "cost_tier": CostTier,
    "render": Render,
    "temporal": Temporal,
}


@dataclass(frozen=True)
class ToolMeta:
    """A tool that can be admitted to a Catalog. `params` is its input schema.

    A field of the wrong type raises an AxError. An enum field also takes its value, such as "read".
    """

    name: str
    disclosure: str
    params: dict[str, Any] = field(hash=False)
    effect: Effect
    cost_tier: CostTier
    timeout_ms: int | None
    render: Render
    temporal: Temporal

    def __post_init__(self) -> None:
        for name, kind in _ENUM_FIELDS.items():
            try:
                object.__setattr__(self, name, kind(getattr(self, name)))
            except ValueError:
                raise self._wrong(name, f"one of {', '.join(kind)}") from None
        for name in ("name", "disclosure"):
            if not isinstance(getattr(self, name), str):
                raise self._wrong(name, "text")
        if not isinstance(self.params, dict | bool):
            raise self._wrong("params", "a JSON Schema")
        timeout = self.timeout_ms
        if timeout is not None and (type(timeout) not in (int, float) or not timeout >= 0):
            raise self._wrong("timeout_ms", "None or a number of milliseconds")

    def _wrong(self, name: str, wanted: str) -> AxError:
        subject = f"`{name}` of {self.name!r} is {getattr(self, name)!r:.80}"
        return invalid("make a ToolMeta", subject, f"Give {wanted}.")

    @cached_property
    def schema(self) -> str:
        """`params` as the compact JSON that the model gets."""
        return compact(self.params)


@dataclass(frozen=True, slots=True)
class CatalogEntry:
    """A skill. `expansion` is its address if it is kept, and its text if it is carried."""

    name: str
    disclosure: str
    expansion: str
    hash: str | None = None
    package: str | None = None


class SkillPin(NamedTuple):
    """The version of a skill that a run was given."""

    name: str
    hash: str


def check_tool(tool: ToolMeta) -> None:
    """Raise an AxError if the tool could not be sent to a model or called."""
    name = tool.name
    check_entry("tool", name, tool.disclosure)
    if "{" in name:
        raise invalid(
            "admit a tool",
            f"the name {name!r} holds a '{{'",
            "Rename it: in a call's action, the first '{' is where the arguments start.",
        )
    try:
        exact(tool.params)
    except ValueError as error:
        subject = f"the schema of {name!r} cannot be sent: {error}"
        raise invalid("admit a tool", subject, "Write the schema as plain JSON.") from None


def _is_unicode(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


def check_entry(kind: str, name: str, disclosure: str) -> None:
    """Refuse a name or a disclosure that the index could not carry."""
    if not name.strip():
        subject, recovery = "its name is blank", "Give it a name."
    elif _CONTROL.search(name):
        subject, recovery = f"the name {name!r} holds a control character", "Rename it."
    elif not disclosure.strip():
        subject, recovery = f"{name!r} has a blank disclosure", "Say in a sentence what it does."
    elif not _is_unicode(name + disclosure):
        subject = f"the name or disclosure of {name!r} is not valid Unicode"
        recovery = "Write it again in UTF-8."
    else:
        return
    raise invalid(f"admit a {kind}", subject, recovery)
