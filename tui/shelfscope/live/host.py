"""A host's context, kept current beside the workspace."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property

from shelfscope.analysis.changes.change import Change
from shelfscope.analysis.changes.compare import compare
from shelfscope.analysis.checks.host_findings import host_findings
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import predict, predicted_context
from shelfscope.hosts.protocol import Prediction
from shelfscope.prompts.context import Context
from shelfscope.sources.findings import Finding, in_order
from shelfscope.sources.workspace import Workspace


@dataclass(frozen=True, eq=False)
class HostBuilt:
    """A prediction or a capture. `change` is against the one before it of the same kind."""

    host_env: HostEnvironment
    seen: Prediction
    context: Context
    change: Change | None = None
    seconds: float = 0.0

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return in_order(host_findings(self.context, self.seen))

    @cached_property
    def consent(self) -> tuple[object, ...]:
        """All that the user agrees to by a yes. A server's variables can change what it does."""
        return self.seen.programs, tuple(
            spec._replace(line=0) for spec in self.seen.servers if not spec.off
        )

    def after(self, before: "HostBuilt | None") -> "HostBuilt":
        if before is None or before.context.host != self.context.host:
            return self
        sides = (built.context._replace(folder=self.host_env.folder) for built in (before, self))
        return replace(self, change=compare(*sides))


def predicted(name: str, host_env: HostEnvironment, before: HostBuilt | None) -> HostBuilt:
    """`before` itself, if nothing that the host reads has changed."""
    seen = predict(name, host_env)
    if before and (before.context.host, before.seen) == (name, seen):
        return before
    return HostBuilt(host_env, seen, predicted_context(name, seen)).after(before)


def captured(prediction: HostBuilt, before: HostBuilt | None, stop: threading.Event) -> HostBuilt:
    """Starts the host. Raises an AxError."""
    from shelfscope.hosts.capture import capture
    from shelfscope.hosts.reading import captured_context

    # The prediction's cache belongs to the thread that rebuilds.
    name, host_env = prediction.context.host, prediction.host_env.afresh()
    result = capture(name, host_env, stop=stop)
    context = captured_context(name, result, prediction.seen)
    return HostBuilt(host_env, prediction.seen, context, seconds=result.seconds).after(before)


def with_servers_of(host: HostBuilt, workspace: Workspace) -> Workspace:
    """The console calls the host's servers, so they join the workspace's and win their labels."""
    servers = (
        *(spec for spec in host.seen.servers if not spec.off),
        *workspace.plan.declared_servers,
    )
    return workspace._replace(plan=workspace.plan._replace(declared_servers=servers))
