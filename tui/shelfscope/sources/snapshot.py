"""The one value that every pane and command is a view of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from shelfscope.core.catalog import Catalog
from shelfscope.core.index import ADMITTED, Kind, Standing, label
from shelfscope.core.modes import Mode
from shelfscope.sources.findings import Finding
from shelfscope.sources.manifests import Manifest
from shelfscope.sources.plan import Plan
from shelfscope.sources.skills import SkillDoc
from shelfscope.sources.tools import ToolDoc
from shelfscope.sources.workspace import Workspace

BUILT_IN = "(built in)"


class Options(NamedTuple):
    """How a workspace is looked at. `ceiling` overrides the configured one."""

    mode: str = "work"
    ceiling: int | None = None


class Live(NamedTuple):
    """What is known of one server: its last list of tools, if any, and what has gone wrong."""

    manifest: Manifest | None = None
    findings: tuple[Finding, ...] = ()


class Entry(NamedTuple):
    """A tool or a skill file, whatever became of it. `why` is set if it was not admitted."""

    kind: Kind
    name: str
    standing: Standing
    doc: SkillDoc | ToolDoc
    why: str = ""

    @property
    def label(self) -> str:
        return label(self.kind, self.name)

    @property
    def admitted(self) -> bool:
        return self.standing in ADMITTED

    @property
    def file(self) -> str:
        return self.doc.file if isinstance(self.doc, SkillDoc) else self.doc.place.file

    @property
    def line(self) -> int:
        return self.doc.line if isinstance(self.doc, SkillDoc) else self.doc.place.line

    @property
    def disclosure(self) -> str:
        if isinstance(self.doc, SkillDoc):
            return self.doc.disclosure
        return self.doc.tool.description if self.doc.tool else ""

    @property
    def hash(self) -> str | None:
        return self.doc.entry.hash if isinstance(self.doc, SkillDoc) and self.doc.entry else None


@dataclass(frozen=True, repr=False)
class Snapshot:
    """A workspace at one instant. `entries` holds the admitted in index order, then the others."""

    catalog: Catalog = field(compare=False)
    entries: tuple[Entry, ...]
    findings: tuple[Finding, ...]
    mode: Mode
    options: Options
    workspace: Workspace
    live: Mapping[str, Live]

    def __repr__(self) -> str:
        return f"<Snapshot of {self.plan.root}: {len(self.entries)} entries>"

    @property
    def plan(self) -> Plan:
        return self.workspace.plan

    @cached_property
    def admitted(self) -> Mapping[tuple[Kind, str], Entry]:
        """By kind and name."""
        return {(e.kind, e.name): e for e in self.entries if e.standing in ADMITTED}
