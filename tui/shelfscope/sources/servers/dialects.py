"""MCP servers as other programs declare them. Each program describes its own way as a Dialect."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from shelfscope.core.jsontext import Record, record_of, strings_of, text_of
from shelfscope.core.text import count
from shelfscope.sources.findings import Finding, Severity
from shelfscope.sources.formats.settings_file import Config
from shelfscope.sources.plan import CONNECT_TIMEOUT_MS, TIMEOUT_MS, ServerSpec

_TRANSPORTS = {
    "stdio": "stdio",
    "local": "stdio",
    "http": "http",
    "streamable-http": "http",
    "sse": "sse",
    "ws": "ws",
}
# What people write, when they have another program's format in mind, and what it stands for.
_MEANS = {
    "environment": "env",
    "env": "env",
    "transport": "type",
    "arguments": "args",
    "headers": "headers",
    "http_headers": "headers",
    "serverUrl": "url",
    "httpUrl": "url",
    "cwd": "cwd",
}


class Dialect(NamedTuple):
    """`keys` maps our name for a field to the program's; a field that it lacks is absent.

    `variables` rewrites the program's variables as `${NAME}`, given the project's folder.
    `unexpanded` matches other programs' variables, which this one passes on as they are written.
    """

    title: str
    wrapper: str
    keys: Mapping[str, str]
    url_needs_type: bool = False
    variables: Callable[[str, str], str] = lambda text, folder: text
    unexpanded: str = ""


COMMON_KEYS = {key: key for key in ("type", "command", "args", "env", "url", "headers")}


class DeclaredServers(NamedTuple):
    """The servers of some files, and what their program would ignore or misread there."""

    servers: tuple[ServerSpec, ...] = ()
    findings: tuple[Finding, ...] = ()


def declared_in(
    config: Config, dialect: Dialect, folder: str, path: Sequence[str] | None = None
) -> DeclaredServers:
    """`path` leads to the table of servers, if that is not at the dialect's wrapper."""
    if path is None:
        path = (dialect.wrapper,)
    servers, findings = [], []
    for label, values in config.table(*path).items():
        row = _Row(record_of(values), dialect, folder)
        spec = row.spec(label, config.file, config.line_of(*path, label))
        for what, fix in row.faults():
            message = f"the server {label!r} {what}"
            findings.append(
                Finding(Severity.WARNING, "bad-server", spec.file, spec.line, message, fix)
            )
        servers.append(spec)
    if len(path) == 1:
        findings += _under_another_key(config, dialect)
    return DeclaredServers(tuple(servers), tuple(findings))


def _under_another_key(config: Config, dialect: Dialect) -> Iterator[Finding]:
    for path in (("mcpServers",), ("servers",), ("mcp_servers",), ("mcp", "servers"), ("mcp",)):
        rows = config.table(*path)
        labels = [label for label in rows if {"command", "url"} & record_of(rows[label]).keys()]
        if labels and path[0] != dialect.wrapper:
            written = ".".join(path)
            message = (
                f"{dialect.title} reads `{dialect.wrapper}`, not `{written}`, so it does not load "
                f"{count(len(labels), 'server')}: {', '.join(labels)}"
            )
            fix = f"Write `{dialect.wrapper}` in place of `{written}`."
            yield Finding(
                Severity.WARNING, "bad-server", config.file, config.line_of(*path), message, fix
            )


class _Row(NamedTuple):
    values: Record
    dialect: Dialect
    folder: str

    def get(self, ours: str) -> Any:
        return self.values.get(self.dialect.keys.get(ours, ""))

    def filled(self, value: object) -> str:
        return self.dialect.variables(str(value), self.folder)

    def pairs(self, ours: str) -> tuple[tuple[str, str], ...]:
        return tuple(
            (name, self.filled(value)) for name, value in record_of(self.get(ours)).items()
        )

    @property
    def url(self) -> str:
        return text_of(self.get("http_url") or self.get("url"))

    def why_dropped(self) -> tuple[str, str] | None:
        title, kind = self.dialect.title, self.get("type")
        if not self.url and not any(strings_of(self.get("command"))):
            return (
                f"has no `command` and no `url`, so {title} cannot start it",
                "Give it one of them.",
            )
        if self.url and not kind and self.dialect.url_needs_type:
            return f"has a `url` and no `type`, so {title} drops it", 'Add `"type": "http"`.'
        if kind and str(kind) not in (*_TRANSPORTS, "remote"):
            return f"has a `type` that {title} does not know", "Use stdio, http or sse."
        for ours, wanted in (("args", list), ("env", dict), ("headers", dict)):
            if not isinstance(self.get(ours), wanted | None):
                shape = {list: "a list", dict: "a table of names and values"}[wanted]
                return f"has `{self.dialect.keys[ours]}` of the wrong type", f"Write it as {shape}."
        return None

    def faults(self) -> Iterator[tuple[str, str]]:
        dropped, keys = self.why_dropped(), self.dialect.keys
        if dropped and self.get("enabled") is not False:
            yield dropped
        for key in sorted(self.values.keys() & _MEANS.keys() - set(keys.values())):
            fix = f"Write `{keys[_MEANS[key]]}`." if _MEANS[key] in keys else "Remove it."
            yield f"has the key `{key}`, which {self.dialect.title} ignores", fix
        for ours in ("env", "headers") if self.dialect.unexpanded else ():
            for name, value in record_of(self.get(ours)).items():
                if re.search(self.dialect.unexpanded, str(value)):
                    message = (
                        f"has a variable in `{name}` that {self.dialect.title} does not fill in"
                    )
                    yield message, "Write it as this program does, or give the value."

    def milliseconds(self, ours: str, in_seconds: str, default: int) -> int:
        """Our own key, or Codex's."""
        for key, unit in ((ours, 1), (in_seconds, 1000)):
            if type(self.values.get(key)) in (int, float) and 0 < self.values[key] < 2**31:
                return max(int(self.values[key] * unit), 1)
        return default

    def path(self, ours: str) -> str:
        return os.path.normpath(
            os.path.join(self.folder, os.path.expanduser(self.filled(self.get(ours) or "")))
        )

    def spec(self, label: str, file: str, line: int) -> ServerSpec:
        arguments = self.get("args") if isinstance(self.get("args"), list) else []
        command, *args = map(self.filled, [*(strings_of(self.get("command")) or [""]), *arguments])
        env = self.pairs("env") + tuple(
            (name, f"${{{name}:-}}") for name in strings_of(self.get("env_names"))
        )
        headers = self.pairs("headers") + tuple(
            (name, f"${{{v}}}") for name, v in self.pairs("header_names")
        )
        if self.get("bearer_name"):
            headers += (("Authorization", f"Bearer ${{{self.get('bearer_name')}}}"),)
        dropped, off, only = self.why_dropped(), "", self.get("only")
        if self.get("enabled") is False or self.get("disabled") is True:
            off = "it is turned off where it is declared"
        elif dropped:
            off = f"it {dropped[0]}"
        return ServerSpec(
            label,
            file,
            line,
            command,
            tuple(args),
            self.filled(self.url),
            env,
            headers,
            self.path("cwd"),
            self.milliseconds("timeout_ms", "tool_timeout_sec", TIMEOUT_MS),
            self.milliseconds("connect_timeout_ms", "startup_timeout_sec", CONNECT_TIMEOUT_MS),
            program=self.dialect.title,
            env_file=self.path("env_file") if self.get("env_file") else "",
            transport=_TRANSPORTS.get(str(self.get("type")), ""),
            off=off,
            only_tools=None if only in (None, ["*"]) else strings_of(only),
            without_tools=strings_of(self.get("without")),
        )


def first_wins(strongest_first: Iterable[DeclaredServers]) -> DeclaredServers:
    """One program's files together. A server whose label is taken is kept, turned off."""
    winners: dict[str, ServerSpec] = {}
    servers: list[ServerSpec] = []
    findings: list[Finding] = []
    for declared in strongest_first:
        findings += declared.findings
        for spec in declared.servers:
            winner = winners.setdefault(spec.label, spec)
            if winner is spec:
                servers.append(spec)
            elif (winner.file, winner.line) != (spec.file, spec.line):
                servers.append(spec._replace(off=f"{winner.file} declares a server of that name"))
    return DeclaredServers(tuple(servers), tuple(dict.fromkeys(findings)))
