"""Reading the MCP servers in another program's settings, as its Dialect describes them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from shelfscope.base.findings import Finding, Severity, shown
from shelfscope.base.jsontext import Record, record_of, strings_of, text_of
from shelfscope.base.text import count
from shelfscope.sources.formats.settings_file import Config
from shelfscope.sources.host_files import Dialect
from shelfscope.sources.plan import (
    CONNECT_TIMEOUT_MS,
    TIMEOUT_MS,
    DeclaredServers,
    OAuthClient,
    ServerSpec,
)
from shelfscope.sources.servers.value_types import wrong_types

_TRANSPORTS = {
    "stdio": "stdio",
    "local": "stdio",
    "http": "http",
    "streamable-http": "http",
    "sse": "sse",
    "ws": "ws",
}
# Keys that people copy from another program's format, and the field that each one means.
_COMMON_MISTAKES = {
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
_COMMON_WRAPPERS = (("mcpServers",), ("servers",), ("mcp_servers",), ("mcp", "servers"), ("mcp",))


class _Problem(NamedTuple):
    """What is wrong with one key of a server. `text` continues "the server 'x' ..."."""

    key: str
    text: str
    fix: str
    # Whether the settings do not fit the program's schema, which is always an error.
    is_malformed: bool = False


def declared_in(
    config: Config,
    dialect: Dialect,
    folder: str,
    path: Sequence[str] | None = None,
    if_unusable: Severity = Severity.WARNING,
) -> DeclaredServers:
    """`path` leads to the table of servers, if that is not under the dialect's wrapper key.

    `if_unusable` is the severity for a server that is turned on but cannot be started.
    """
    if path is None:
        path = (dialect.wrapper,)
    servers, findings = [], []
    for label, values in config.table(*path).items():
        row = _Row(record_of(values), dialect, folder, isinstance(values, dict))
        spec = row.spec(label, config.file, config.line_of(*path, label))
        for problem in row.problems():
            is_unusable = problem == row.fatal_problem() and not row.disabling_key()
            severity = if_unusable if is_unusable else Severity.WARNING
            if problem.is_malformed and (is_unusable or dialect.refuses_to_start(row.values)):
                severity = Severity.ERROR
            message = f"the server {label!r} {problem.text}"
            finding = Finding(severity, "bad-server", spec.file, spec.line, message, problem.fix)
            findings.append(finding._replace(subject=(label, problem.key)))
        servers.append(spec)
    if len(path) == 1:
        findings += _under_another_key(config, dialect)
    return DeclaredServers(tuple(servers), tuple(findings))


def _under_another_key(config: Config, dialect: Dialect) -> Iterator[Finding]:
    for path in _COMMON_WRAPPERS:
        rows = config.table(*path)
        labels = [label for label in rows if {"command", "url"} & record_of(rows[label]).keys()]
        if labels and path[0] != dialect.wrapper:
            written, line = ".".join(path), config.line_of(*path)
            message = (
                f"{dialect.title} reads `{dialect.wrapper}`, not `{written}`, so it does not load "
                f"{count(len(labels), 'server')}: {', '.join(labels)}"
            )
            fix = f"Rename `{written}` to `{dialect.wrapper}`."
            yield Finding(
                Severity.WARNING, "bad-server", config.file, line, message, fix, subject=(written,)
            )


class _Row(NamedTuple):
    """One server's settings. A `field` is our name for a key, as in `Dialect.keys`."""

    values: Record
    dialect: Dialect
    folder: str
    is_table: bool

    def get(self, field: str) -> Any:
        return self.values.get(self.dialect.keys.get(field, ""))

    def expand(self, value: object) -> str:
        return self.dialect.variables(str(value), self.folder)

    def pairs(self, field: str) -> tuple[tuple[str, str], ...]:
        return tuple((name, self.expand(v)) for name, v in record_of(self.get(field)).items())

    def path(self, field: str) -> str:
        written = os.path.expanduser(self.expand(self.get(field) or ""))
        return os.path.normpath(os.path.join(self.folder, written))

    @property
    def url(self) -> str:
        return text_of(self.get("http_url") or self.get("url"))

    def disabling_key(self) -> str:
        """The key that turns the server off, or an empty string."""
        if self.get("enabled") is False:
            return self.dialect.keys["enabled"]
        return self.dialect.keys["disabled"] if self.get("disabled") is True else ""

    def malformed(self) -> _Problem | None:
        """The first way in which the settings do not fit the program's schema, if there is one."""
        dialect = self.dialect
        effect = "does not start" if dialect.refuses_to_start(self.values) else "cannot use it"

        def problem(key: str, fault: str, fix: str) -> _Problem:
            return _Problem(key, f"{fault}, so {dialect.title} {effect}", fix, is_malformed=True)

        if not self.is_table:
            fix = "Write it as a table with a `command` or a `url`."
            return problem("command", "is not a table of settings", fix)
        for key, rule, fix in wrong_types(self.values, dialect):
            return problem(key, f"has `{key}` of the wrong type: it must {rule}", fix)
        if dialect.required_types and self.get("type") not in dialect.required_types:
            local, remote = dialect.required_types
            fix = f'Set `type` to "{remote if self.url else local}".'
            return problem("type", f"has no `type` of {local} or {remote}", fix)
        return None

    def fatal_problem(self) -> _Problem | None:
        """Why the program cannot start the server, if it cannot."""
        title, kind = self.dialect.title, self.get("type")
        if malformed := self.malformed():
            return malformed
        if not self.url and not any(strings_of(self.get("command"))):
            text = f"has no `command` and no `url`, so {title} cannot start it"
            return _Problem("command", text, "Add a `command` or a `url`.")
        if self.url and not kind and self.dialect.url_needs_type:
            text = f"has a `url` and no `type`, so {title} drops it"
            return _Problem("type", text, 'Add `"type": "http"`.')
        if kind and str(kind) not in (*_TRANSPORTS, "remote"):
            text = f"has a `type` that {title} does not know"
            return _Problem("type", text, "Set `type` to stdio, http or sse.")
        return None

    def problems(self) -> Iterator[_Problem]:
        title, keys, fatal = self.dialect.title, self.dialect.keys, self.fatal_problem()
        stops_host = fatal and fatal.is_malformed and self.dialect.refuses_to_start(self.values)
        if fatal and (stops_host or self.get("enabled") is not False):
            yield fatal
        for key in sorted(self.values.keys() & _COMMON_MISTAKES.keys() - set(keys.values())):
            meant = keys.get(_COMMON_MISTAKES[key])
            fix = f"Rename `{key}` to `{meant}`." if meant else f"Remove `{key}`."
            yield _Problem(key, f"has the key `{key}`, which {title} ignores", fix)
        for field in ("env", "headers") if self.dialect.unexpanded else ():
            for name, value in record_of(self.get(field)).items():
                if re.search(self.dialect.unexpanded, str(value)):
                    fix = f"In `{keys[field]}`, give `{name}` its value"
                    if self.dialect.variable_syntax:
                        fix += f", or write the variable as `{self.dialect.variable_syntax}`"
                    text = f"has a variable in `{name}` that {title} does not fill in"
                    yield _Problem(name, text, f"{fix}.")

    def milliseconds(self, our_key: str, seconds_field: str, default: int) -> int:
        """A timeout, from shelfscope's own key or else from the program's key in seconds."""
        for value, unit in ((self.values.get(our_key), 1), (self.get(seconds_field), 1000)):
            if value and type(value) in (int, float) and 0 < value < 2**31:
                return max(int(value * unit), 1)
        return default

    def oauth_client(self) -> OAuthClient:
        settings, variable = record_of(self.get("oauth")), self.dialect.client_secret_variable
        client, port = text_of(settings.get("clientId")), settings.get("callbackPort")
        return OAuthClient(
            self.expand(client),
            f"${{{variable}:-}}" if client and variable else "",
            port if type(port) is int and 0 < port < 2**16 else 0,
            text_of(settings.get("scopes")),
        )

    def spec(self, label: str, file: str, line: int) -> ServerSpec:
        arguments = self.get("args") if isinstance(self.get("args"), list) else []
        command, *args = map(self.expand, [*(strings_of(self.get("command")) or [""]), *arguments])
        env = self.pairs("env") + tuple(
            (name, f"${{{name}:-}}") for name in strings_of(self.get("env_names"))
        )
        headers = self.pairs("headers") + tuple(
            (name, f"${{{v}}}") for name, v in self.pairs("header_names")
        )
        if self.get("bearer_name"):
            headers += (("Authorization", f"Bearer ${{{self.get('bearer_name')}}}"),)
        only, where = self.get("only"), shown(file, self.folder)
        spec = ServerSpec(
            label,
            file,
            line,
            command,
            tuple(args),
            self.expand(self.url),
            env,
            headers,
            self.path("cwd"),
            self.milliseconds("timeout_ms", "timeout_seconds", TIMEOUT_MS),
            self.milliseconds("connect_timeout_ms", "connect_timeout_seconds", CONNECT_TIMEOUT_MS),
            program=self.dialect.title,
            env_file=self.path("env_file") if self.get("env_file") else "",
            transport=_TRANSPORTS.get(str(self.get("type")), ""),
            only_tools=None if only in (None, ["*"]) else strings_of(only),
            headers_helper=self.expand(text_of(self.get("headers_helper"))) if self.url else "",
            helper_env=tuple(
                zip(self.dialect.helper_variables, (label, self.expand(self.url)), strict=False)
            ),
            oauth=self.oauth_client(),
        )
        if without := strings_of(self.get("without")):
            spec = spec.without(without, f"`{self.dialect.keys['without']}` in {where}")
        if key := self.disabling_key():
            return spec.turned_off(f"it is turned off by its `{key}` setting")
        if fatal := self.fatal_problem():
            return spec.turned_off(f"it {fatal.text}", f"Edit {where}. {fatal.fix}")
        return spec


def first_wins(by_priority: Iterable[DeclaredServers]) -> DeclaredServers:
    """Combine one program's files. A server whose label is already taken is kept, turned off."""
    winners: dict[str, ServerSpec] = {}
    servers: list[ServerSpec] = []
    findings: list[Finding] = []
    for declared in by_priority:
        findings += declared.findings
        for spec in declared.servers:
            winner = winners.setdefault(spec.label, spec)
            if winner is spec:
                servers.append(spec)
            elif (winner.file, winner.line) != (spec.file, spec.line):
                reason = f"{winner.file} declares a server of that name"
                servers.append(spec.turned_off(reason, f"Rename {spec.label!r} in {spec.file}."))
    return DeclaredServers(tuple(servers), tuple(dict.fromkeys(findings)))
