"""The app's state: one immutable value that every widget draws from."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from shelfscope.analysis.checks.slow_checks import CheckResults
from shelfscope.base.errors import AxError
from shelfscope.base.findings import Finding, in_order, shown
from shelfscope.live.workspace import BuildResult
from shelfscope.sources.entries import Entry
from shelfscope.sources.formats.toml_text import ConfigError
from shelfscope.sources.snapshot import BUILT_IN, Options, Snapshot

if TYPE_CHECKING:
    from shelfscope.analysis.builders.host import HostBuilder


@dataclass(frozen=True, eq=False)
class State:
    """`checks` describes the Snapshot `checked`, which lags a moment behind each rebuild."""

    paths: tuple[str, ...] = ()
    options: Options = field(default_factory=Options)
    built: BuildResult = field(default_factory=BuildResult)
    checks: CheckResults = field(default_factory=CheckResults)
    checked: Snapshot | None = None
    provider: str | None = None
    earlier_ranks: Mapping[tuple[str, str], int | None] = field(default_factory=dict)
    selected: Entry | None = None
    host: str | None = None
    capture: "HostBuilder | None" = None
    is_asking: bool = False
    shows_hashes: bool = False
    ask_error: AxError | None = None
    # A host, and its prompt without what is marked in the plan of cuts.
    trimmed: "tuple[HostBuilder, HostBuilder] | None" = None

    @property
    def under_host(self) -> "HostBuilder | None":
        """The chosen host, without what is marked in the plan of cuts."""
        host = self.whole_host
        return self.trimmed[1] if self.trimmed and self.trimmed[0] is host else host

    @property
    def whole_host(self) -> "HostBuilder | None":
        """The chosen host's capture if the files have not changed since, or else its prediction."""
        predicted = self.built.host
        if predicted is None or predicted.context.host != self.host:
            return None
        if self.capture and self.capture.prediction is predicted.prediction:
            return self.capture
        return predicted

    @property
    def is_ready(self) -> bool:
        """False until the files are read, and for a moment after switching to a host."""
        return self.snapshot is not None and (self.host is None or self.under_host is not None)

    @property
    def snapshot(self) -> Snapshot | None:
        return self.built.snapshot

    @property
    def is_catalog_empty(self) -> bool:
        """Whether the Catalog is shown, and the project gives it no skill, tool or server."""
        if self.host or self.snapshot is None or self.snapshot.plan.servers:
            return False
        return all(entry.file == BUILT_IN for entry in self.snapshot.entries)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        if self.under_host:
            return self.under_host.findings
        findings = self.checks.findings
        if self.snapshot and self.checked is not self.snapshot:
            # Until the checks catch up, their last findings stay, so that rows do not flicker.
            findings = in_order([*self.snapshot.findings, *self.checks.found])
        if isinstance(self.built.broken, ConfigError):
            return (self.built.broken.finding, *findings)
        return findings

    def with_checks(self, snapshot: Snapshot, checks: CheckResults) -> "State":
        ranks = self.earlier_ranks
        if self.checked is not None and self.checked is not snapshot:
            ranks = {result.probe[:2]: result.rank for result in self.checks.probes}
        return replace(self, checked=snapshot, checks=checks, earlier_ranks=ranks)

    def error_text(self, error: AxError) -> str:
        if isinstance(error, ConfigError):
            return (
                f"{self.location(error.finding.file, error.finding.line)}: {error.finding.message}."
            )
        return f"{error.subject}."

    def location(self, file: str, line: int) -> str:
        """`file:line`, with the path shortened for display."""
        if file == BUILT_IN:
            return "built in"
        if self.under_host:
            return f"{self.under_host.host_env.shown(file)}:{line}"
        root = self.snapshot.plan.root if self.snapshot else self.paths[0]
        if len(self.paths) > 1:
            root = os.path.commonpath([root, *self.paths])
        return f"{shown(file, root)}:{line}"
