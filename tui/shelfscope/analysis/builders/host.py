"""A host as a prompt builder: predicted from its files, or captured from the real program."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from shelfscope.analysis.builders.protocol import Match, SearchResult
from shelfscope.analysis.changes.change import Change
from shelfscope.analysis.changes.compare import compare
from shelfscope.analysis.checks.host_findings import host_findings
from shelfscope.base.findings import Finding, in_order
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import predict, predicted_context
from shelfscope.hosts.protocol import Prediction, cannot_ask
from shelfscope.prompts.context import Context
from shelfscope.sources.entries import Cause

if TYPE_CHECKING:
    from shelfscope.hosts.capture import Capture


@dataclass(frozen=True, eq=False)
class HostBuilder:
    """`asked` and `search` start the host, and with it the folder's hooks and servers."""

    name: str
    host_env: HostEnvironment
    prediction: Prediction
    capture: "Capture | None" = None
    # How many seconds to wait for the host, once it is started.
    timeout: float = 45
    # What changed since the prediction, or the capture, before this one.
    change: Change | None = None
    # Why each server is missing from the capture, by its entries' `owner`.
    missing_servers: Mapping[str, Cause] = field(default_factory=dict)
    # If this is set, it is the context: the prompt as it would be with some things turned off.
    what_if: Context | None = None

    @classmethod
    def from_files(cls, name: str, host_env: HostEnvironment, timeout: float = 45) -> Self:
        """Starts nothing."""
        return cls(name, host_env, predict(name, host_env), timeout=timeout)

    def asked(
        self, searches: Mapping[str, int] | None = None, stop: threading.Event | None = None
    ) -> Self:
        """With the host's real first request. `searches` gives the hits wanted for each query."""
        from shelfscope.hosts.capture import capture

        self.refuse_broken_settings()
        # A fresh cache, because the prediction's may belong to another thread.
        captured = capture(self.name, self.host_env.afresh(), self.timeout, stop, searches)
        asked = replace(self, capture=captured, change=None)
        owners = {e.owner for e in asked.context.entries if e.cause.code == "server-missing"}
        missing = [
            s for s in self.prediction.servers if f"server {s.label}" in owners and not s.off
        ]
        if not missing:
            return asked
        from shelfscope.analysis.builders.missing_servers import why_missing

        causes = why_missing(missing, asked.context.title, captured.seconds)
        return replace(asked, missing_servers={f"server {k}": v for k, v in causes.items()})

    def refuse_broken_settings(self) -> None:
        """A host may quote the file, secrets and all, or replace it."""
        for problem in self.prediction.broken:
            why = f"{self.shown(problem.file)}:{problem.line}: {problem.message}"
            raise cannot_ask(registry.title(self.name), why, problem.fix)

    def after(self, before: "HostBuilder | None") -> Self:
        """With `change` set, if `before` is an earlier state of the same host."""
        if before is None or before.name != self.name:
            return self
        return replace(self, change=compare(before.context, self.context, self.host_env.afresh()))

    @cached_property
    def context(self) -> Context:
        if self.what_if:
            return self.what_if
        if self.capture:
            from shelfscope.hosts.reading import captured_context

            context = captured_context(self.name, self.capture, self.prediction)
            causes = self.missing_servers
            entries = (
                e._replace(cause=causes.get(e.owner, e.cause))
                if e.cause.code == "server-missing"
                else e
                for e in context.entries
            )
            context = context._replace(entries=tuple(entries))
        else:
            context = predicted_context(self.name, self.prediction)
        return context._replace(folder=self.host_env.folder, home=self.host_env.home)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return in_order(host_findings(self.context, self.prediction))

    @cached_property
    def consent(self) -> tuple[object, ...]:
        """All that the user agrees to run. A server's variables can change what it does."""
        servers = (spec._replace(line=0) for spec in self.prediction.servers if not spec.off)
        return self.prediction.programs, tuple(servers)

    def search(self, asked: str, stop: threading.Event | None = None) -> SearchResult:
        from shelfscope.hosts.capture import search

        self.refuse_broken_settings()
        names = search(self.name, self.host_env.afresh(), asked, self.timeout, stop)
        return SearchResult("\n".join(names) or "Nothing matches.", tuple(map(Match, names)))

    def shown(self, path: str) -> str:
        return self.host_env.shown(path)
