"""The one value that the whole screen is a view of."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from shelfscope.analysis.checks import Report
from shelfscope.core.errors import AxError
from shelfscope.live.workspace import Built
from shelfscope.sources.findings import Finding, in_order, shown
from shelfscope.sources.snapshot import BUILT_IN, Entry, Options, Snapshot
from shelfscope.sources.tomltext import ConfigError


@dataclass(frozen=True, eq=False)
class State:
    """`checked` is the Snapshot that `report` is of: checks trail a rebuild by a moment."""

    paths: tuple[str, ...] = ()
    options: Options = field(default_factory=Options)
    built: Built = field(default_factory=Built)
    report: Report = field(default_factory=Report)
    checked: Snapshot | None = None
    provider: str | None = None
    earlier_ranks: Mapping[tuple[str, str], int | None] = field(default_factory=dict)
    selected: Entry | None = None

    @property
    def snapshot(self) -> Snapshot | None:
        return self.built.snapshot

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        findings = self.report.findings
        if self.snapshot and self.checked is not self.snapshot:
            # Until the checks catch up, their last findings stay, so that rows do not flicker.
            findings = in_order([*self.snapshot.findings, *self.report.found])
        if isinstance(self.built.broken, ConfigError):
            return (self.built.broken.finding, *findings)
        return findings

    def with_report(self, snapshot: Snapshot, report: Report) -> "State":
        ranks = self.earlier_ranks
        if self.checked is not None and self.checked is not snapshot:
            ranks = {result.probe[:2]: result.rank for result in self.report.probes}
        return replace(self, checked=snapshot, report=report, earlier_ranks=ranks)

    def trouble(self, error: AxError) -> str:
        if isinstance(error, ConfigError):
            return f"{self.place(error.finding.file, error.finding.line)}: {error.finding.message}."
        return f"{error.subject}."

    def place(self, file: str, line: int) -> str:
        if file == BUILT_IN:
            return "built in"
        root = self.snapshot.plan.root if self.snapshot else self.paths[0]
        if len(self.paths) > 1:
            root = os.path.commonpath([root, *self.paths])
        return f"{shown(file, root)}:{line}"
