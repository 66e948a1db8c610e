"""The names that `import shelfscope` offers."""

from shelfscope.analysis.builders.loading import load
from shelfscope.base.errors import AxError
from shelfscope.calls.attempt import NothingHappened
from shelfscope.calls.dispatcher import Dispatcher
from shelfscope.catalog.catalog import Catalog
from shelfscope.catalog.entries import (
    CatalogEntry,
    CostTier,
    Effect,
    Render,
    SkillPin,
    Temporal,
    ToolMeta,
)
from shelfscope.catalog.index import DORMANT_INDEX_CEILING
from shelfscope.catalog.keys import IDEM_DERIVE_V, Duplicate, IdemGuard, IdemKey, claim
from shelfscope.catalog.modes import CHAT, WORK, Mode
from shelfscope.catalog.values import Expansion, Said, SkillAt, ToolCall, ToolDef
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
    "NothingHappened",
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
