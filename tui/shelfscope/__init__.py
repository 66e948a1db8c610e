"""See what an agent's model will really be told about its skills and tools."""

from typing import TYPE_CHECKING

from shelfscope.builders.loading import load
from shelfscope.core.catalog import Catalog
from shelfscope.core.entries import (
    CatalogEntry,
    CostTier,
    Effect,
    Render,
    SkillPin,
    Temporal,
    ToolMeta,
)
from shelfscope.core.errors import AxError
from shelfscope.core.index import DORMANT_INDEX_CEILING
from shelfscope.core.keys import IDEM_DERIVE_V, Duplicate, IdemGuard, IdemKey, claim
from shelfscope.core.modes import CHAT, WORK, Mode
from shelfscope.core.values import Expansion, Said, SkillAt, ToolCall, ToolDef
from shelfscope.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfscope.calls.dispatcher import Dispatcher

__all__ = [
    "CHAT",
    "DORMANT_INDEX_CEILING",
    "IDEM_DERIVE_V",
    "WORK",
    "AxError",
    "Catalog",
    "CatalogEntry",
    "CostTier",
    "Dispatcher",
    "Duplicate",
    "Effect",
    "Expansion",
    "IdemGuard",
    "IdemKey",
    "Mode",
    "Render",
    "Said",
    "SkillAt",
    "SkillPin",
    "Snapshot",
    "Temporal",
    "ToolCall",
    "ToolDef",
    "ToolMeta",
    "claim",
    "load",
]


def __getattr__(name: str) -> object:
    """`Dispatcher` needs asyncio and SQLite, which would slow the start of every command."""
    if name != "Dispatcher":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from shelfscope.calls.dispatcher import Dispatcher

    return Dispatcher


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
