"""MCP servers as `[[mcp]]` rows and `.mcp.json` declare them. Nothing here starts one."""

import re
import shlex
from collections.abc import Iterator

from shelfscope.sources import files
from shelfscope.sources.findings import Finding, Severity, Unreadable
from shelfscope.sources.plan import Plan, ServerSpec
from shelfscope.sources.tomltext import ConfigError, Table

MCP_JSON = ".mcp.json"
ROW_KEYS = ("label", "command", "args", "env", "url", "headers", "timeout_ms", "connect_timeout_ms")

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def as_written(spec: ServerSpec) -> str:
    """What connecting would run or reach, with no variable filled in."""
    words = (w if VARIABLE.fullmatch(w) else shlex.quote(w) for w in (spec.command, *spec.args))
    return spec.url or " ".join(words)


def _pairs(row: Table, key: str) -> tuple[tuple[str, str], ...]:
    values = row.get(key, dict) or {}
    for name, value in values.items():
        if type(value) not in (str, int):
            raise row.error(key, f"`{name}` in `{key}` is not text", "Put its value in quotes.")
    return tuple((name, str(value)) for name, value in values.items())


def server_spec(row: Table, label: str, cwd: str) -> ServerSpec:
    """The server that one row declares. Raises a ConfigError."""
    command, url = row.string("command", ""), row.string("url", "")
    if bool(command) == bool(url):
        message = f"the server {label!r} needs a `command` or a `url`, and not both"
        raise row.error("", message, "Give `command` for stdio, or `url` for streamable HTTP.")
    return ServerSpec(
        label,
        row.file,
        row.line,
        command,
        row.strings("args") or (),
        url,
        _pairs(row, "env"),
        _pairs(row, "headers"),
        cwd,
        row.number("timeout_ms", ServerSpec.timeout_ms),
        row.number("connect_timeout_ms", ServerSpec.connect_timeout_ms),
    )


def label_clashes(plan: Plan) -> Iterator[Finding]:
    """A finding for each server whose label an earlier one has."""
    for spec in plan.declared_servers:
        first = plan.servers[spec.label]
        if (first.file, first.line) != (spec.file, spec.line):
            message = (
                f"the label {spec.label!r} is taken by the server at {first.file}:{first.line}"
            )
            fix = "Remove one of the two, or give it another label."
            yield Finding(Severity.WARNING, "bad-server", spec.file, spec.line, message, fix)


def read_mcp_json(file: str, cwd: str) -> list[ServerSpec | Finding]:
    """The file belongs to another program too, so a fault in it costs only the server it is in."""
    try:
        text = files.decode(files.read_bytes(file, files.SKILL_LIMIT))
        value = files.parse_json(text)[0]
    except Unreadable as error:
        return [error.at(file)]
    if not isinstance(value, dict) or not isinstance(value.get("mcpServers"), dict):
        fix = 'Write {"mcpServers": {"<label>": {"command": "…"}}}.'
        return [
            Finding(Severity.WARNING, "bad-server", file, 1, "it has no `mcpServers` object", fix)
        ]
    start = dict(files.json_children(text, files.json_start(text)))["mcpServers"]
    found: list[ServerSpec | Finding] = []
    for label, position in dict(files.json_children(text, start)).items():
        values = value["mcpServers"][label]
        row = Table(values if isinstance(values, dict) else {}, file, text, str(label), position)
        if row.values.get("disabled") is True:
            message, fix = f"the server {label!r} is disabled", "To use it, remove `disabled`."
            found.append(Finding(Severity.NOTE, "bad-server", file, row.line, message, fix))
            continue
        try:
            if row.values.get("type") in ("sse", "ws"):
                message = f"the server {label!r} uses a transport that shelfscope does not speak"
                raise row.error("", message, 'Use "type": "http" (streamable HTTP) or stdio.')
            found.append(server_spec(row, str(label), cwd))
        except ConfigError as error:
            found.append(error.finding._replace(code="bad-server"))
    return found
