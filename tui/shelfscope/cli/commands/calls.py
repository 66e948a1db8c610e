"""The commands that can start servers and run tools: `call`, `snapshot` and `serve`."""

import asyncio
import contextlib
import os
import shlex
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator

from shelfscope.base.errors import E_CONFIG, AxError, nearest
from shelfscope.base.signals import ending_signals, run_async
from shelfscope.calls.attempt import Attempt
from shelfscope.calls.dispatcher import PipelineDispatcher
from shelfscope.calls.misfits import Misfit, misfit_in
from shelfscope.calls.pipeline import Pipeline
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.opening import connected, count_findings, offline, open_connections
from shelfscope.mcp.launch import SERVING
from shelfscope.runs.model import answer_text


def call_command(args: Namespace) -> int:
    """Run one call through the pipeline and print its outcome."""
    loaded = offline(args, args.paths)

    async def call() -> int:
        with contextlib.closing(Store()) as store:
            async with connected(loaded, args.connect) as (snapshot, connections):
                pipeline = Pipeline(store, connections, "call")
                dispatcher = PipelineDispatcher(snapshot, pipeline, args.run)
                attempt = await dispatcher.attempt(args.subject, args.seq, unchecked=args.unchecked)
                if attempt.error:
                    count_findings(snapshot)
                if args.json:
                    output.write_json(attempt.to_json())
                else:
                    _write(attempt)
                return int(attempt.error is not None)

    return run_async(call())


def _write(attempt: Attempt) -> None:
    number = None if attempt.seq is None else f"{attempt.seq} (the call number)"
    facts = {"outcome": attempt.outcome, "run": attempt.run, "seq": number, "key": attempt.key}
    lines = [f"{name:<8} {value}" for name, value in facts.items() if value is not None]
    lines += [f"note     {note}" for note in attempt.notes()]
    if attempt.error and (misfit := misfit_in(attempt.error)):
        body = "\n".join(_misfit_lines(attempt.error, misfit))
    else:
        body = str(attempt.error or answer_text(attempt.answer))
    output.write("\n".join([*lines, "", body, ""]))


def _misfit_lines(error: AxError, misfit: Misfit) -> Iterator[str]:
    yield f"{error.code}: cannot {error.action}: the arguments do not fit"
    yield from (f"  {problem}" for problem in misfit.problems)
    yield "It takes:" if misfit.arguments else "Its schema names no argument."
    width = max((len(argument.name) for argument in misfit.arguments), default=0)
    for name, rules, description in misfit.arguments:
        yield f"  {name:<{width}}  {rules}  {description}".rstrip()


def snapshot_command(args: Namespace) -> int:
    """Print a live server's tools as a manifest."""
    servers = offline(args, args.paths).plan.servers
    if args.subject not in servers:
        recovery = "Declare one with [[mcp]] in shelfscope.toml, or in .mcp.json."
        if servers:
            recovery = f"Its servers are: {', '.join(servers)}."
        subject = f"the workspace has no server {args.subject!r}"
        raise AxError(
            E_CONFIG, "take a snapshot", subject, recovery, nearest(args.subject, servers)
        )

    async def snapshot() -> int:
        async with open_connections() as connections:
            await connections.connect(servers[args.subject])
            server = connections.servers[args.subject]
            for finding in server.live.findings:
                output.say_finding(finding)
            if server.tools is not None:
                output.write_json({"tools": server.tools})
            return int(server.tools is None)

    return run_async(snapshot())


def serve_command(args: Namespace) -> int:
    """Serve the Catalog over MCP, on stdio."""
    loaded = offline(args, args.paths)
    served, root = os.environ.get(SERVING, ""), os.path.realpath(loaded.plan.root)
    if root in served.split(os.pathsep):
        # The host's .mcp.json lists shelfscope, and --connect would start it recursively.
        recovery = "Nothing to do: that is the host's own entry for shelfscope."
        raise AxError(E_CONFIG, "serve", "this workspace is being served already", recovery)
    os.environ[SERVING] = served + os.pathsep + root

    if sys.stdin.isatty():
        output.say(
            "shelfscope: waiting for an MCP client on stdin; Ctrl-C ends it. To use it in a host:\n"
            f"  claude mcp add shelfscope -- shelfscope serve --connect {shlex.quote(root)}"
        )
    from shelfscope.mcp.serve import serve

    async def run() -> None:
        with contextlib.closing(Store()) as store:
            async with connected(loaded, args.connect, revives=True) as (snapshot, connections):
                count_findings(snapshot)
                if snapshot.plan.servers and not connections.servers:
                    output.say("shelfscope: without --connect, no server's tools can run")
                instructions = {
                    label: s.offer.instructions for label, s in connections.servers.items()
                }
                await serve(
                    snapshot, Pipeline(store, connections, "serve", for_a_model=True), instructions
                )

    # The SDK reads stdin on a thread that cannot be cancelled, so a signal would wait for a line.
    # Exiting at once is safe: claims are on disk, and the supervisor stops the servers.
    for number in ending_signals():
        signal.signal(number, signal.SIG_DFL)
    asyncio.run(run())
    return 0
