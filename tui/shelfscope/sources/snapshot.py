"""The one value that every pane and command is a view of."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from shelfscope.core.catalog import Catalog, CatalogView
from shelfscope.core.modes import ModeSpec
from shelfscope.core.text import count
from shelfscope.sources.entries import Entry
from shelfscope.sources.findings import Finding, tally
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


def _frozen(name: str) -> AttributeError:
    """The error of a frozen dataclass. A Snapshot is none, because that import slows each start."""
    from dataclasses import FrozenInstanceError

    return FrozenInstanceError(f"a Snapshot's {name} cannot be changed")


class Snapshot:
    """A workspace at one instant. `entries` holds the admitted in index order, then the others.

    `admitted_bytes` is every admitted tool's definition and skill's file, added up.
    """

    def __init__(
        self,
        view: CatalogView,
        entries: tuple[Entry, ...],
        findings: tuple[Finding, ...],
        mode: ModeSpec,
        options: Options,
        workspace: Workspace,
        live: Mapping[str, ServerListing],
        admitted_bytes: int,
    ) -> None:
        self.view, self.entries, self.findings, self.mode = view, entries, findings, mode
        self.options, self.workspace, self.live = options, workspace, live
        self.admitted_bytes = admitted_bytes
        self._compared = (entries, findings, mode, options, workspace, live, admitted_bytes)

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(self, "_compared"):
            raise _frozen(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise _frozen(name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self._compared == other._compared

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
