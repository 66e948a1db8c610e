"""The `servers` command: the declared MCP servers, with their files and states."""

import os
from argparse import Namespace
from collections import defaultdict
from itertools import zip_longest
from typing import Any

from shelfscope.base.errors import AxError, invalid, nearest
from shelfscope.base.findings import Severity
from shelfscope.base.jsontext import Record, record_of, text_of
from shelfscope.base.signals import run_async
from shelfscope.base.text import clip, count, table
from shelfscope.calls.syntax import parse_line
from shelfscope.cli import output
from shelfscope.cli.commands.context import host_environment
from shelfscope.cli.opening import offline, open_connections
from shelfscope.hosts import registry
from shelfscope.hosts.other_programs import server_files_of
from shelfscope.hosts.prediction import predict
from shelfscope.mcp.fetched import fetched_text
from shelfscope.mcp.server import Server
from shelfscope.mcp.server_state import ServerState
from shelfscope.sources.plan import COMMAND_LINE, DeclaredServers, ServerSpec
from shelfscope.sources.servers.command_line import named_servers
from shelfscope.sources.servers.dialects import first_wins
from shelfscope.sources.servers.files import owner_of, read_server_file
from shelfscope.sources.workspace import existing

# The codes of a file that could not be parsed.
_UNPARSED = ("bad-json", "bad-config", "not-utf8", "too-large", "too-deep", "unreadable")


def _declared(args: Namespace) -> DeclaredServers:
    if args.server and not args.paths:
        return DeclaredServers(named_servers(args.server))
    if args.host in registry.names():
        prediction = predict(args.host, host_environment(args))
        about_servers = (f for f in prediction.findings if f.code == "bad-server")
        misspelt = (f for f in prediction.findings if f.code == "misspelt-key" and "mcp" in f.fix)
        return DeclaredServers(prediction.servers, (*prediction.broken, *about_servers, *misspelt))
    if args.host:
        folder = host_environment(args).folder
        return first_wins(
            read_server_file(file, owner, folder)
            for file in server_files_of(args.host, folder)
            if os.path.exists(file) and (owner := owner_of(file, registry.host_files()))
        )
    snapshot, named = offline(args, args.paths), existing(args.paths)
    plan = snapshot.plan
    # Each program starts its own servers, so labels clash only within one program.
    by_program = defaultdict(list)
    for spec in sorted(plan.declared_servers, key=lambda spec: bool(spec.off)):
        by_program[spec.program].append(DeclaredServers((spec,)))
    specs = tuple(spec for found in by_program.values() for spec in first_wins(found).servers)
    faults = [f for f in plan.findings if f.code in ("bad-server", *_UNPARSED)]
    faults += [finding for finding in snapshot.findings if finding.file in named]
    return DeclaredServers(specs, tuple(dict.fromkeys(faults)))


async def _connected(specs: list[ServerSpec]) -> dict[ServerSpec, Server]:
    """Servers with the same label connect one at a time, since they may need the same port."""
    by_label = defaultdict(list)
    for spec in specs:
        by_label[spec.label].append(spec)
    servers: dict[ServerSpec, Server] = {}
    for batch in zip_longest(*by_label.values()):
        async with open_connections() as connections:
            await connections.connect(*filter(None, batch))
            servers |= {server.spec: server for server in connections.servers.values()}
    return servers


async def _fetch(args: Namespace, specs: list[ServerSpec]) -> Record:
    """Ask the server that lists it. A URI that none lists may fit a template, so all are asked."""
    kind, name, arguments = "resource", args.resource, {}
    if args.prompt:
        asked = parse_line(args.prompt)
        kind, name, arguments = "prompt", asked.name, record_of(asked.args)
    async with open_connections() as connections:
        await connections.connect(*{spec.label: spec for spec in reversed(specs)}.values())
        servers = list(connections.servers.values())
        for finding in (f for server in servers for f in server.live.findings):
            output.say_finding(finding)
        offers = {s: s.offer.prompts if args.prompt else s.offer.resources for s in servers}
        key = "name" if args.prompt else "uri"
        listing = [s for s in servers if any(item.get(key) == name for item in offers[s])]
        if len(listing) > 1:
            labels = ", ".join(server.spec.label for server in listing)
            raise invalid(f"get {name}", f"several servers have it: {labels}", "Use --server.")
        names = [text_of(item.get(key)) for items in offers.values() for item in items]
        recovery = "`shelfscope servers --connect --json` lists what they offer."
        error = invalid(f"get {name}", f"no server has this {kind}", recovery, nearest(name, names))
        for server in listing or [s for s in servers if offers[s] and not args.prompt]:
            try:
                return await server.fetch(kind, name, arguments)
            except AxError as refusal:
                error = refusal
        raise error


def _row(spec: ServerSpec, server: Server | None) -> dict[str, Any]:
    transport = (spec.transport or "http") if spec.url else "stdio"
    row = {"label": spec.label, "source": spec.file, "line": spec.line, "transport": transport}
    if server is None:
        return row | {
            "state": "disabled" if spec.off else ServerState.NOT_CONNECTED,
            "reason": spec.off,
        }
    tools = [doc.own_name for doc in server.live.manifest.tools] if server.live.manifest else []
    row |= {
        "transport": "sse" if server.way.is_sse else transport,
        "state": server.state,
        "reason": "",
    }
    return row | {"tools": tools, **server.offer._asdict()}


def _offers_text(server: Server) -> str:
    tools, offer = server.live.manifest.tools if server.live.manifest else (), server.offer
    items = [("tool", tool.name, tool.tool.disclosure if tool.tool else "") for tool in tools]
    for kind, listed in (("resource", offer.resources), ("prompt", offer.prompts)):
        for item in listed:
            name = item.get("uri") or item.get("uriTemplate") or item.get("name")
            items.append((kind, text_of(name), text_of(item.get("description"))))
    rows = [(kind, name, clip(" ".join(about.split()), 60)) for kind, name, about in items]
    return f"\n{table(rows)}" if rows else ""


def servers_command(args: Namespace) -> int:
    """The exit status is 1 if a file does not parse, or if a server that was to start did not."""
    specs, findings = _declared(args)
    started = [s for s in specs if not s.off and s.may_start(args.connect)]
    if args.resource or args.prompt:
        result = run_async(_fetch(args, started))
        if args.json:
            output.write_json(result)
        else:
            output.write(fetched_text(result).removesuffix("\n") + "\n")
        return 0
    servers = run_async(_connected(started))
    rows = [_row(spec, servers.get(spec)) for spec in specs]
    unparsed = [finding for finding in findings if finding.code in _UNPARSED]
    findings = tuple(f._replace(severity=Severity.ERROR) if f in unparsed else f for f in findings)
    if args.json:
        output.write_json(rows)
    elif rows:
        lines = [("SERVER", "TRANSPORT", "STATE", "SOURCE", "")]
        for row in rows:
            offers = ", ".join(
                count(len(row[f"{k}s"]), k)
                for k in ("tool", "resource", "prompt")
                if row.get(f"{k}s")
            )
            source = f"{output.here(row['source'])}:{row['line']}"
            source = COMMAND_LINE if row["source"] == COMMAND_LINE else source
            lines.append(
                (row["label"], row["transport"], row["state"], source, row["reason"] or offers)
            )
        output.write(table(lines))
        for server in (server for spec, server in servers.items() if spec.file == COMMAND_LINE):
            output.write(_offers_text(server))
    elif unparsed:
        output.say("The servers cannot be listed until this is fixed:")
    elif args.host:
        output.say(f"No server is declared for {args.host}, here or in its user settings.")
    else:
        output.say(
            "No server is declared here. --host NAME reads that program's user settings too."
        )
    for finding in (*findings, *(f for server in servers.values() for f in server.live.findings)):
        output.say_finding(finding)
    has_failed = any(server.state is ServerState.FAILED for server in servers.values())
    is_unusable = args.connect and any(f.severity is Severity.ERROR for f in findings)
    return int(bool(unparsed) or has_failed or is_unusable)
