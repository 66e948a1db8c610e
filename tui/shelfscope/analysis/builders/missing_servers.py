"""Finds out why a server is missing from a host's request, by connecting to it."""

import asyncio
import contextlib
import importlib
import time
from collections.abc import Sequence

from shelfscope.analysis.tool_checks import tool_findings
from shelfscope.base.findings import Severity
from shelfscope.base.signals import run_async
from shelfscope.mcp.server import ConnectionCallbacks, Server
from shelfscope.mcp.server_state import ServerState
from shelfscope.sources.entries import Cause
from shelfscope.sources.plan import ServerSpec

_CODE = "server-missing"
# No host gives up on a server that answers as soon as this.
_QUICK_SECONDS = 1.0


def why_missing(specs: Sequence[ServerSpec], host: str, host_seconds: float) -> dict[str, Cause]:
    """By label. `host_seconds` is how long the host took to send its request."""
    # The SDK is slow to import, which must not count as a server's time.
    importlib.import_module("shelfscope.mcp.session")

    async def cause(spec: ServerSpec) -> Cause:
        started = time.monotonic()
        server = Server(spec, ConnectionCallbacks())
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(server.close)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(server.settled.wait(), spec.connect_timeout_ms / 1000 + 1)
            took = time.monotonic() - started
            reason, fix = _explain(server, host, took, took > max(host_seconds / 2, _QUICK_SECONDS))
        return Cause(f"the server {spec.label!r} {reason}", fix, _CODE, spec.line)

    async def causes() -> list[Cause]:
        return await asyncio.gather(*map(cause, specs))

    return dict(zip((spec.label for spec in specs), run_async(causes()), strict=True))


def _explain(server: Server, host: str, seconds: float, is_slow: bool) -> tuple[str, str]:
    slow_fix = f"Make it start sooner, or raise {host}'s start-up timeout for it."
    if server.has_timed_out or server.state is ServerState.CONNECTING:
        return f"was too slow: it gave no answer in {seconds:.0f} s", slow_fix
    if server.state is ServerState.FAILED:
        failure = server.live.findings[-1]
        return f"failed: {failure.message.partition(': ')[2]}", failure.fix
    docs = server.live.manifest.tools if server.live.manifest else ()
    if not docs:
        return "has no tools", "If it should have some, check its list and any filter on it."
    for doc in docs:
        for finding in (*doc.findings, *(tool_findings(doc, None) if doc.tool else ())):
            if finding.severity is Severity.ERROR or finding.code == "schema-root-type":
                return f"failed in {host}: {finding.message}", finding.fix
    if is_slow:
        return f"was too slow: it takes {seconds:.1f} s to list its tools", slow_fix
    return (
        f"failed in {host}, though it lists its tools for shelfscope",
        f"Check the variables and the sign-in that {host} gives it.",
    )
