"""Claude Code's file names and server format. docs/hosts.md gives its rules."""

from typing import TYPE_CHECKING

from shelfscope.sources.file_names import MCP_JSON
from shelfscope.sources.host_files import EDITOR_VARIABLES, Dialect, HostFiles

if TYPE_CHECKING:
    from shelfscope.sources.formats.settings_file import Config
    from shelfscope.sources.servers.dialects import DeclaredServers


def _read_servers(config: "Config", folder: str) -> "DeclaredServers":
    from shelfscope.hosts.claude_code.server_file import read_servers

    return read_servers(config, FILES.dialect, folder)


FILES = HostFiles(
    Dialect(
        "Claude Code",
        "mcpServers",
        url_needs_type=True,
        unexpanded=EDITOR_VARIABLES,
        variable_syntax="${NAME}",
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
)
