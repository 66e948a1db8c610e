"""From a command's arguments to its Snapshot, with the servers connected if it asks."""

import contextlib
from argparse import Namespace
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING

from shelfscope.cli import output
from shelfscope.sources.assemble import assemble, load
from shelfscope.sources.findings import tally
from shelfscope.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfscope.mcp.connections import Connections


def offline(args: Namespace, paths: Sequence[str]) -> Snapshot:
    """The Snapshot from files alone."""
    return load(*paths, mode=args.mode, ceiling=args.ceiling, building=args.building)


@contextlib.asynccontextmanager
async def connected(
    snapshot: Snapshot, connect: bool
) -> "AsyncIterator[tuple[Snapshot, Connections]]":
    """The Snapshot with its servers' lists if `connect`, and the open connections."""
    from shelfscope.mcp.connections import Connections

    async with contextlib.aclosing(Connections()) as connections:
        if connect:
            await connections.connect(*snapshot.plan.servers.values())
            snapshot = assemble(snapshot.workspace, snapshot.options, connections.live())
        yield snapshot, connections


def opened(args: Namespace, paths: Sequence[str] | None = None, *, quiet: bool = False) -> Snapshot:
    """For a command that needs the servers' lists but calls none of them."""
    snapshot = offline(args, args.paths if paths is None else paths)
    if args.connect and snapshot.plan.servers:
        import asyncio

        async def with_lists() -> Snapshot:
            async with connected(snapshot, True) as (live, _):
                return live

        snapshot = asyncio.run(with_lists())
    if not quiet:
        count_findings(snapshot)
    return snapshot


def count_findings(snapshot: Snapshot) -> None:
    """One line, which names the cause if a server failed: `check` alone would not connect it."""
    if snapshot.findings:
        failed = "".join(f"; {f.message}" for f in snapshot.findings if f.code == "server-failed")
        found = tally(snapshot.findings)
        output.say(f"shelfscope: {found} while loading (`shelfscope check` lists them){failed}")
