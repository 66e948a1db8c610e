"""Claude Code's file names and server format. docs/hosts.md gives its rules."""

import os
from typing import TYPE_CHECKING

from shelfscope.base.jsontext import records_of, text_of
from shelfscope.sources.file_names import MCP_JSON
from shelfscope.sources.host_files import COMMON_KEYS, EDITOR_VARIABLES, Dialect, HostFiles

if TYPE_CHECKING:
    from shelfscope.sources.file_cache import FileCache
    from shelfscope.sources.formats.settings_file import Config
    from shelfscope.sources.plan import DeclaredServers


def _read_servers(config: "Config", folder: str) -> "DeclaredServers":
    from shelfscope.hosts.claude_code.server_file import read_servers

    return read_servers(config, FILES.dialect, folder)


def _is_stale(cache: "FileCache", file: str) -> bool:
    """A plugin's copies are at plugins/cache/MARKETPLACE/PLUGIN/VERSION."""
    base, marker, rest = file.rpartition(os.path.join("", "plugins", "cache", ""))
    if not marker or rest.count(os.sep) < 3:
        return False
    from shelfscope.sources.formats.settings_file import read_config

    market, plugin, version, _ = rest.split(os.sep, 3)
    installed = cache.read(read_config, os.path.join(base, "plugins", "installed_plugins.json"))
    installs = records_of(installed.get("plugins", f"{plugin}@{market}"))
    return version not in {os.path.basename(text_of(i.get("installPath"))) for i in installs}


FILES = HostFiles(
    Dialect(
        "Claude Code",
        "mcpServers",
        COMMON_KEYS | {"headers_helper": "headersHelper", "oauth": "oauth"},
        url_needs_type=True,
        unexpanded=EDITOR_VARIABLES,
        variable_syntax="${NAME}",
        helper_variables=("CLAUDE_CODE_MCP_SERVER_NAME", "CLAUDE_CODE_MCP_SERVER_URL"),
        client_secret_variable="MCP_CLIENT_SECRET",
        text_only=("args", "env", "headers"),
    ),
    server_files=(MCP_JSON, ".claude-plugin/plugin.json"),
    user_server_files=(".claude.json",),
    misplaced_server_files=(
        ".claude/.mcp.json",
        ".claude/mcp.json",
        ".claude/settings.json",
        ".claude/settings.local.json",
    ),
    read_servers=_read_servers,
    is_stale=_is_stale,
)
