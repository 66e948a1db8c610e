"""Tools and skills as a Catalog holds them, once they are checked."""

import re
from enum import StrEnum
from typing import NamedTuple

from shelfscope.core.errors import invalid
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


class Skill(NamedTuple):
    """A checked skill, with the fields of a CatalogEntry."""

    name: str
    disclosure: str
    expansion: str
    hash: str | None = None
    package: str | None = None


class SkillPin(NamedTuple):
    """The version of a skill that a run was given."""

    name: str
    hash: str


def checked_schema(name: str, disclosure: str, params: object) -> str:
    """A tool's schema as compact JSON. Refuses a tool that could not be sent or called."""
    check_entry("tool", name, disclosure)
    if "{" in name:
        raise invalid(
            "admit a tool",
            f"the name {name!r} holds a '{{'",
            "Rename it: in a call's action, the first '{' is where the arguments start.",
        )
    try:
        return exact(params)
    except ValueError as error:
        subject = f"the schema of {name!r} cannot be sent: {error}"
        raise invalid("admit a tool", subject, "Write the schema as plain JSON.") from None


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
