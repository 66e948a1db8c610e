"""Rows for a host's hooks, and for the servers and keys in its settings that it ignores."""

import os
from collections.abc import Iterator, Sequence

from shelfscope.base.errors import nearest
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.jsontext import record_of, records_of
from shelfscope.base.text import count
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Host, Prediction
from shelfscope.sources.entries import Cause, Entry, PartKind
from shelfscope.sources.file_names import MCP_JSON
from shelfscope.sources.formats.misspelt_keys import misspelt_keys
from shelfscope.sources.formats.settings_file import Config, read_config
from shelfscope.sources.plan import ServerSpec, is_within

_SERVER_KEYS = ("mcpServers", "mcp_servers", "mcp-servers", "mcpservers", "servers", "mcp")


def hook_rows(host: Host, host_env: HostEnvironment, prediction: Prediction) -> Iterator[Entry]:
    """A row for each hook in the settings and the plugins."""
    for what, command, file in prediction.programs:
        event = what.removesuffix(" hook")
        if event != what:
            line = host_env.config(file, comments=True).line_of("hooks", event)
            row = Entry(what, PartKind.HOOK, file, cause=Cause(line=line), disclosure=command)
            if host.hook_events and event not in host.hook_events:
                close = nearest(event, host.hook_events, limit=1) or host.hook_events[:1]
                reason = f"{host.title} has no event `{event}`, so it never runs"
                row = row.left_out(Cause(reason, f"Did you mean `{close[0]}`?", "bad-hook", line))
            yield row
    for config in prediction.configs if host.hook_events else ():
        for event, groups in config.table("hooks").items():
            if any("command" in group for group in records_of(groups) or [record_of(groups)]):
                reason, fix = "it lacks the inner `hooks` list", 'Write [{"hooks": [{"type": …}]}].'
                cause = Cause(reason, fix, "bad-hook", config.line_of("hooks", event))
                yield Entry(f"{event} hook", PartKind.HOOK, config.file).left_out(cause)


def misspelt_settings(host: Host, configs: Sequence[Config]) -> Iterator[Finding]:
    """Top-level keys that are nearly ones that affect the prompt."""
    for config in configs:
        keys = (key for key in config.values if key not in _SERVER_KEYS)
        yield from misspelt_keys(keys, host.settings_keys, config.file, config.line_of)


def ignored_servers(
    host: Host, host_env: HostEnvironment, configs: Sequence[Config], read: Sequence[ServerSpec]
) -> tuple[list[ServerSpec], list[Finding]]:
    """Servers in a file, or under a key, that the host does not read. `read` are its own."""
    files = map(host_env.path, (*host.ignored_server_files, MCP_JSON))
    candidates = {file: host_env.cache.read(read_config, file, True) for file in files}
    candidates |= {config.file: config for config in configs}
    known = {spec.label for spec in read}
    servers, findings = [], []
    for file, config in candidates.items():
        is_users = not is_within(file, host_env.folder) or host_env.folder == host_env.home
        fix = f"Move {host.server_advice[is_users]}."
        for key in _SERVER_KEYS if host.server_advice[0] else ():
            labels = [
                label
                for label, fields in config.table(key).items()
                if record_of(fields).keys() & {"command", "url", "httpUrl"} and label not in known
            ]
            reason = f"{host.title} does not read `{key}` in {host_env.shown(file)}"
            line = config.line_of(key)
            servers += [ServerSpec(label, file, line, off=reason, off_fix=fix) for label in labels]
            # A project's .mcp.json is no mistake: it is there for other programs.
            if labels and file != os.path.join(host_env.folder, MCP_JSON):
                message = (
                    f"{reason}, so it lacks {count(len(labels), 'server')}: {', '.join(labels)}"
                )
                warning = Finding(Severity.WARNING, "bad-server", file, line, message, fix)
                findings.append(warning._replace(subject=(MCP_JSON,)))
    return servers, findings
