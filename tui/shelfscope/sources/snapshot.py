"""The one value that every pane and command is a view of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from shelfscope.base.findings import Finding, tally
from shelfscope.base.text import count
from shelfscope.catalog.catalog import Catalog, CatalogView
from shelfscope.catalog.modes import Mode
from shelfscope.sources.entries import Entry
from shelfscope.sources.plan import Plan
from shelfscope.sources.tools.manifests import Manifest
from shelfscope.sources.workspace import Workspace

BUILT_IN = "(built in)"


class Options(NamedTuple):
    """How a workspace is looked at. `ceiling` and `ranking` override the configured ones."""

    mode: str = "work"
    ceiling: int | None = None
    ranking: str | None = None


class ServerListing(NamedTuple):
    """What is known of one server: its last list of tools, if any, and what has gone wrong."""

    manifest: Manifest | None = None
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Snapshot:
    """A workspace at one instant."""

    view: CatalogView = field(compare=False)
    # The admitted entries in index order, then the others.
    entries: tuple[Entry, ...]
    findings: tuple[Finding, ...]
    mode: Mode
    options: Options
    workspace: Workspace
    live: Mapping[str, ServerListing]
    # The total size of every admitted tool's definition and every admitted skill's file.
    admitted_bytes: int

    def __repr__(self) -> str:
        held = f"{count(len(self.entries), 'entry', 'entries')}, {tally(self.findings)}"
        return f"<Snapshot of {self.plan.root} in the mode {self.mode.name}: {held}>"

    @cached_property
    def catalog(self) -> Catalog:
        """The caller's own copy of `view`, to ask or to change. shelfscope never reads it."""
        return Catalog.copy_of(self.view)

    @property
    def plan(self) -> Plan:
        return self.workspace.plan

    @cached_property
    def admitted(self) -> Mapping[tuple[str, str], Entry]:
        """By kind and name."""
        return MappingProxyType({(e.kind, e.name): e for e in self.entries if e.admitted})
