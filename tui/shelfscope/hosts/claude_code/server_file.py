"""Reading one of Claude Code's files of servers on its own, without the user's settings."""

import os
from collections.abc import Iterator, Sequence

from shelfscope.base.findings import Finding, Severity
from shelfscope.sources.file_names import MCP_JSON
from shelfscope.sources.formats.settings_file import Config
from shelfscope.sources.host_files import Dialect, same_keys
from shelfscope.sources.plan import DeclaredServers
from shelfscope.sources.servers.dialects import declared_in, first_wins

_PLUGIN_ROOT = "${CLAUDE_PLUGIN_ROOT}"


def in_plugin(config: Config, dialect: Dialect, root: str, folder: str) -> DeclaredServers:
    """A plugin's file may leave out the `mcpServers` key. `root` is the plugin's folder."""
    dialect = dialect._replace(variables=lambda text, _: text.replace(_PLUGIN_ROOT, root))
    is_bare = "mcpServers" not in config.values and not config.file.endswith("plugin.json")
    return declared_in(config, dialect, folder, () if is_bare else None)


def read_servers(config: Config, dialect: Dialect, folder: str) -> DeclaredServers:
    """The servers that shelfscope can use, with findings for what Claude Code would not load."""
    is_plugin = os.path.exists(os.path.join(folder, ".claude-plugin", "plugin.json"))
    if is_plugin or _PLUGIN_ROOT in config.text:
        return in_plugin(config, dialect, folder, folder)
    # Unlike Claude Code, shelfscope accepts a `url` with no `type`, a number for a text and a list
    # for `command`, and it honours `disabled`.
    keys = {**dialect.keys, **same_keys("disabled")}
    lenient = dialect._replace(url_needs_type=False, keys=keys, text_only=(), command_type=object)
    tables: list[tuple[tuple[str, ...], str]] = [(("mcpServers",), folder)]
    if config.file.endswith(".claude.json"):
        projects = sorted(config.table("projects"), key=lambda path: path != os.getcwd())
        tables = [(("projects", path, "mcpServers"), path) for path in projects]
        tables.append((("mcpServers",), os.getcwd()))
    ours = first_wins(declared_in(config, lenient, at, path, Severity.ERROR) for path, at in tables)
    findings = first_wins(declared_in(config, dialect, at, path) for path, at in tables).findings
    if config.file.endswith(MCP_JSON):
        findings = tuple(_mcp_json_findings(config, ours, findings))
    return DeclaredServers(ours.servers, findings)


def _mcp_json_findings(
    config: Config, ours: DeclaredServers, findings: Sequence[Finding]
) -> Iterator[Finding]:
    """This file is the workspace's own too, so a server that shelfscope cannot use is an error."""
    if not isinstance(config.get("mcpServers"), dict) and not findings:
        message = "it has no `mcpServers` object"
        fix = 'Write {"mcpServers": {"<label>": {"command": "…"}}}.'
        yield Finding(
            Severity.WARNING, "bad-server", config.file, 1, message, fix, subject=("mcpServers",)
        )
    errors = {f.subject: f for f in ours.findings if f.severity is Severity.ERROR}
    yield from (errors.get(finding.subject, finding) for finding in findings)
    for spec in ours.servers:
        if config.get("mcpServers", spec.label, "disabled") is True:
            message, fix = f"the server {spec.label!r} is disabled", "To use it, remove `disabled`."
            note = Finding(Severity.NOTE, "bad-server", spec.file, spec.line, message, fix)
            yield note._replace(subject=(spec.label, "disabled"))
