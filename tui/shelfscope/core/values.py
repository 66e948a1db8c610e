"""The small frozen values that go into a Catalog and come out of it."""

import json
import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

from shelfscope.core.errors import AxError, invalid
from shelfscope.core.jsontext import exact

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

    def _wrong(self, name: str, wanted: str) -> AxError:
        subject = f"`{name}` of {self.name!r} is {getattr(self, name)!r:.80}"
        return invalid("make a ToolMeta", subject, f"Give {wanted}.")


@dataclass(frozen=True, slots=True)
class ToolDef:
    """A tool as it is sent with a request."""

    name: str
    description: str
    input_schema: dict[str, Any]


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


class SkillPin(NamedTuple):
    """The version of a skill that a run was given."""

    name: str
    hash: str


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


class Tool(NamedTuple):
    """A checked tool. Its schema is compact JSON, so nobody can change it and rebuilds share it."""

    name: str
    description: str
    schema: str
    effect: Effect
    cost_tier: CostTier = CostTier.FREE
    timeout_ms: int | None = None
    render: Render = Render.GENERIC
    temporal: Temporal = Temporal.TIMELESS

    @classmethod
    def of(cls, meta: ToolMeta) -> "Tool":
        check_entry("tool", meta.name, meta.disclosure)
        if "{" in meta.name:
            raise invalid(
                "admit a tool",
                f"the name {meta.name!r} holds a '{{'",
                "Rename it: in a call's action, the first '{' is where the arguments start.",
            )
        try:
            schema = exact(meta.params)
        except ValueError as error:
            subject = f"the schema of {meta.name!r} cannot be sent: {error}"
            raise invalid("admit a tool", subject, "Write the schema as plain JSON.") from None
        return cls(
            meta.name,
            meta.disclosure,
            schema,
            meta.effect,
            meta.cost_tier,
            meta.timeout_ms,
            meta.render,
            meta.temporal,
        )

    def definition(self) -> ToolDef:
        return ToolDef(self.name, self.description, json.loads(self.schema))


def _is_unicode(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


def check_entry(kind: str, name: str, disclosure: str) -> None:
    """Refuse a name or a disclosure that the index could not carry."""
    if not name.strip():
        subject, recovery = "its name is blank", "Give it a name."
    elif not name.isprintable() and _CONTROL.search(name):
        subject, recovery = f"the name {name!r} holds a control character", "Rename it."
    elif not disclosure.strip():
        subject, recovery = f"{name!r} has a blank disclosure", "Say in a sentence what it does."
    elif not (name.isascii() and disclosure.isascii()) and not _is_unicode(name + disclosure):
        subject = f"the name or disclosure of {name!r} is not valid Unicode"
        recovery = "Write it again in UTF-8."
    else:
        return
    raise invalid(f"admit a {kind}", subject, recovery)
