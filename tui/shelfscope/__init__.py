"""See what an agent's model will really be told about its skills and tools."""

from typing import TYPE_CHECKING

from shelfscope.core.catalog import Catalog
from shelfscope.core.entries import CostTier, Effect, Render, SkillPin, Temporal
from shelfscope.core.errors import AxError
from shelfscope.core.index import DORMANT_INDEX_CEILING
from shelfscope.sources.assemble import load
from shelfscope.sources.snapshot import Snapshot

# Every command imports this file, and most need none of these. `core/values.py` gives their cost.
if TYPE_CHECKING:
    from shelfscope.core.keys import IDEM_DERIVE_V, Duplicate, IdemGuard, IdemKey, claim
    from shelfscope.core.values import (
        CHAT,
        WORK,
        CatalogEntry,
        Expansion,
        Mode,
        Said,
        SkillAt,
        ToolCall,
        ToolDef,
        ToolMeta,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from shelfscope.core import keys, values

        return getattr(keys if hasattr(keys, name) else values, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "CHAT",
    "DORMANT_INDEX_CEILING",
    "IDEM_DERIVE_V",
    "WORK",
    "AxError",
    "Catalog",
    "CatalogEntry",
    "CostTier",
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
