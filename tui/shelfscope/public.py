"""The names that `import shelfscope` offers."""

from shelfscope.builders.loading import load
from shelfscope.calls.dispatcher import Dispatcher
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
