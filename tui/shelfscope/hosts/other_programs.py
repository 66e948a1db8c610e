"""Programs that declare MCP servers but are not hosts: shelfscope knows only their server files."""

import os
import re
import sys

from shelfscope.sources.file_names import MCP_JSON
from shelfscope.sources.host_files import (
    COMMON_KEYS,
    EDITOR_VARIABLES,
    Dialect,
    HostFiles,
    same_keys,
)


def _editor_variables(text: str, folder: str) -> str:
    """An editor asks its user for `${input:name}`. Here it is read from `INPUT_NAME`."""

    def as_variable(found: re.Match[str]) -> str:
        return "${INPUT_" + re.sub(r"\W", "_", found[1]).upper() + "}"

    known = {
        "workspaceFolder": folder,
        "workspaceFolderBasename": os.path.basename(folder),
        "userHome": os.path.expanduser("~"),
        "pathSeparator": os.sep,
        "/": os.sep,
    }
    for name, value in known.items():
        text = text.replace(f"${{{name}}}", value)
    return re.sub(r"\$\{input:([^}]+)\}", as_variable, re.sub(r"\$\{env:(\w+)\}", r"${\1:-}", text))


def _editor(title: str, wrapper: str, *server_files: str) -> HostFiles:
    keys = COMMON_KEYS | same_keys("cwd", "disabled") | {"env_file": "envFile"}
    dialect = Dialect(title, wrapper, keys, allows_comments=True, variables=_editor_variables)
    return HostFiles(dialect, server_files, server_file_endings=(".json", ".jsonc"))


# By the name that `servers --host` takes. Where two declare the same label, the earlier wins.
OTHER_PROGRAMS = {
    "cursor": _editor("Cursor", "mcpServers", ".cursor/mcp.json"),
    "vscode": _editor("VS Code", "servers", ".vscode/mcp.json")._replace(
        user_server_files=("User/mcp.json",)
    ),
    "copilot-cli": HostFiles(
        Dialect(
            "Copilot CLI",
            "mcpServers",
            COMMON_KEYS | {"cwd": "cwd", "only": "tools"},
            unexpanded=EDITOR_VARIABLES,
            variable_syntax="${NAME}",
        ),
        server_files=(".github/mcp.json",),
        user_server_files=("mcp-config.json",),
    ),
    "claude-desktop": HostFiles(
        Dialect(
            "Claude Desktop", "mcpServers", same_keys("command", "args", "env"), unexpanded=r"\$\{"
        ),
        user_server_files=("claude_desktop_config.json",),
    ),
}


def server_files_of(program: str, folder: str) -> list[str]:
    """The project's and the user's files that one of OTHER_PROGRAMS reads, by priority."""
    support = {"darwin": "~/Library/Application Support", "win32": os.environ.get("APPDATA", "~")}
    settings = support.get(sys.platform, os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    files = {
        "claude-desktop": [f"{settings}/Claude/claude_desktop_config.json"],
        "copilot-cli": [MCP_JSON, ".github/mcp.json", "~/.copilot/mcp-config.json"],
        "cursor": [".cursor/mcp.json", "~/.cursor/mcp.json"],
        "vscode": [".vscode/mcp.json", f"{settings}/Code/User/mcp.json", MCP_JSON],
    }
    return [os.path.join(folder, os.path.expanduser(file)) for file in files[program]]
