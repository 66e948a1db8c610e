"""The state that the whole screen is a view of, and what a pane is."""

import os
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING
from uuid import UUID

from textual.containers import Vertical
from textual.message import Message

from shelfscope.analysis.checks import Report
from shelfscope.core.errors import AxError
from shelfscope.live.workspace import Built, Checked, LiveWorkspace
from shelfscope.mcp.connections import Connections
from shelfscope.sources.findings import Finding, in_order, shown
from shelfscope.sources.snapshot import BUILT_IN, Entry, Snapshot
from shelfscope.sources.tomltext import ConfigError

if TYPE_CHECKING:
    from shelfscope.calls.store import Store

PANES = ("resident", "tools", "describe", "console", "runs", "findings")


@dataclass
class Desk:
    """`checked` is the Snapshot that `report` is of: checks trail a rebuild by a moment."""

    paths: tuple[str, ...]
    session: LiveWorkspace
    connections: Connections
    built: Built = field(default_factory=Built)
    report: Report = field(default_factory=Report)
    checked: Snapshot | None = None
    provider: str | None = None
    earlier_ranks: dict[tuple[str, str], int | None] = field(default_factory=dict)
    selected: Entry | None = None

    @property
    def snapshot(self) -> Snapshot | None:
        return self.built.snapshot

    @cached_property
    def store(self) -> "Store":
        from shelfscope.calls.store import Store

        return Store()

    @property
    def findings(self) -> tuple[Finding, ...]:
        broken = (self.built.broken.finding,) if isinstance(self.built.broken, ConfigError) else ()
        if self.snapshot is None or self.checked is self.snapshot:
            return broken + self.report.findings
        # Until the checks catch up, their last findings stay, so that rows do not flicker.
        return broken + in_order([*self.snapshot.findings, *self.report.found])

    def take_report(self, checked: Checked) -> None:
        if checked.snapshot is self.snapshot and checked.provider == self.provider:
            if self.checked is not None and self.checked is not checked.snapshot:
                self.earlier_ranks = {r.probe[:2]: r.rank for r in self.report.probes}
            self.checked, self.report = checked.snapshot, checked.report

    def set_provider(self, provider: str | None) -> None:
        self.provider, self.checked = provider, None
        self.session.set_provider(provider)

    def trouble(self, error: AxError) -> str:
        if isinstance(error, ConfigError):
            return f"{self.place(error.finding.file, error.finding.line)}: {error.finding.message}."
        return f"{error.subject}."

    def place(self, file: str, line: int) -> str:
        root = self.snapshot.plan.root if self.snapshot else self.paths[0]
        root = os.path.commonpath([root, *self.paths]) if self.paths[1:] else root
        return "built in" if file == BUILT_IN else f"{shown(file, root)}:{line}"


@dataclass
class Select(Message):
    """Asks the list to move to the admitted entry with this label."""

    label: Hashable


@dataclass
class Edit(Message):
    file: str
    line: int


@dataclass
class Try(Message):
    """Asks for a line to be put into the console."""

    line: str


@dataclass
class Resume(Message):
    run: UUID


class Pane(Vertical):
    """A pane is made when it is first shown, and drawn only while it is in view."""

    def __init__(self, desk: Desk, name: str) -> None:
        super().__init__(id=name)
        self.desk = desk

    def draw(self, snapshot: Snapshot) -> None:
        raise NotImplementedError

    def follow(self, entry: Entry) -> None:
        """Move to the selected entry."""

    def exact_text(self, snapshot: Snapshot) -> str:
        """What `y` copies."""
        raise NotImplementedError

    def redraw(self) -> None:
        if self.desk.snapshot:
            self.draw(self.desk.snapshot)

    def take_focus(self) -> None:
        for widget in self.query("*"):
            if widget.can_focus and widget.display:
                self.screen.set_focus(widget)
                return
