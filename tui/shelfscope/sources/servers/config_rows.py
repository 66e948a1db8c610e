"""MCP servers as `[[mcp]]` rows declare them. Nothing here starts one."""

import os
import re
import shlex

from shelfscope.sources.formats.toml_text import Table
from shelfscope.sources.plan import CONNECT_TIMEOUT_MS, TIMEOUT_MS, ServerSpec, written_path

ROW_KEYS = (
    "label",
    "transport",
    "cwd",
    "watch",
    "command",
    "args",
    "env",
    "url",
    "headers",
    "timeout_ms",
    "connect_timeout_ms",
)

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def as_written(spec: ServerSpec) -> str:
    """The server's command line or URL, with its variables left unexpanded."""
    words = (w if VARIABLE.fullmatch(w) else shlex.quote(w) for w in (spec.command, *spec.args))
    helper = f", with the headers that `{spec.headers_helper}` prints" * bool(spec.headers_helper)
    return spec.url + helper or " ".join(words)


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
        os.path.join(cwd, written_path(row.string("cwd"))) if "cwd" in row.values else cwd,
        row.number("timeout_ms", TIMEOUT_MS),
        row.number("connect_timeout_ms", CONNECT_TIMEOUT_MS),
        row.choice("transport", ("http", "sse"), "http") if "transport" in row.values else "",
        watch=row.strings("watch"),
    )
