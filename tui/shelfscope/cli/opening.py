"""From a command's arguments to its Snapshot, with the servers connected under --connect."""

import contextlib
import threading
import time
from argparse import Namespace
from collections.abc import AsyncIterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from shelfscope.base.findings import Severity, tally
from shelfscope.catalog.search.model_files import Progress
from shelfscope.cli import output
from shelfscope.hosts import registry
from shelfscope.sources.assemble import assemble
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.servers.command_line import named_servers
from shelfscope.sources.snapshot import Options, Snapshot
from shelfscope.sources.workspace import existing, read_workspace

if TYPE_CHECKING:
    from shelfscope.mcp.connections import Connections
    from shelfscope.prompts.prices import Prices


_QUOTED = ("server-failed", "no-model", "newer-city")


def offline(args: Namespace, paths: Sequence[str], cache: FileCache | None = None) -> Snapshot:
    """The Snapshot from files alone. `cache` is for a command that goes on to read more."""
    workspace = read_workspace(
        cache or FileCache(), existing(paths), registry.host_files(), args.building
    )
    workspace = workspace.with_servers(named_servers(args.server))
    snapshot = assemble(workspace, Options(args.mode, args.ceiling, args.ranking))
    if snapshot.view.settings.ranking == "hybrid":
        _report_embedding_progress()
    return snapshot


@cache
def _report_embedding_progress() -> None:
    def report() -> None:
        while True:
            time.sleep(1)
            if Progress.total:
                output.say(f"shelfscope: embedding {Progress.done:,} of {Progress.total:,} entries")

    threading.Thread(target=report, daemon=True).start()


def open_connections(revives: bool = False) -> "contextlib.aclosing[Connections]":
    """Connections whose notices go to stderr, and which close with the `async with`."""
    from shelfscope.mcp.connections import Connections
    from shelfscope.mcp.server import ConnectionCallbacks

    return contextlib.aclosing(Connections(ConnectionCallbacks(notice=output.say), revives=revives))


@contextlib.asynccontextmanager
async def connected(
    snapshot: Snapshot, connect: bool, revives: bool = False
) -> "AsyncIterator[tuple[Snapshot, Connections]]":
    """The Snapshot with its servers' lists if `connect`, and the open connections."""
    async with open_connections(revives) as connections:
        if servers := snapshot.plan.servers_to_start(connect):
            await connections.connect(*servers)
            snapshot = assemble(snapshot.workspace, snapshot.options, connections.live())
        yield snapshot, connections


def opened(
    args: Namespace,
    paths: Sequence[str] | None = None,
    *,
    quiet: bool = False,
    cache: FileCache | None = None,
) -> Snapshot:
    """For a command that needs the servers' lists but calls none of them.

    It is `quiet` if the Catalog's findings have no bearing on the command.
    """
    snapshot = offline(args, args.paths if paths is None else paths, cache)
    if snapshot.plan.servers_to_start(args.connect):
        from shelfscope.base.signals import run_async

        async def with_lists() -> Snapshot:
            async with connected(snapshot, args.connect) as (live, _):
                return live

        snapshot = run_async(with_lists())
    if not quiet:
        count_findings(snapshot)
    return snapshot


def prices_of(args: Namespace, *files: str) -> "Prices":
    """With the `[prices]` of the PATHs, or else of the current folder, or else of `files`."""
    from shelfscope.prompts.prices import Prices
    from shelfscope.sources.price_settings import prices_for

    return Prices(prices_for(*args.paths, ".", *files))


def count_findings(snapshot: Snapshot) -> None:
    """Print one line. It quotes a server's failure, which `check` shows only with --connect."""
    if any(f.severity is not Severity.NOTE or f.code in _QUOTED for f in snapshot.findings):
        failed = "".join(f"; {f.message}. {f.fix}" for f in snapshot.findings if f.code in _QUOTED)
        found = tally(snapshot.findings)
        output.say(f"shelfscope: {found} while loading (`shelfscope check` lists them){failed}")
