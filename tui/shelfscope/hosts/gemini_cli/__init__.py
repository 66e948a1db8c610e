"""Gemini CLI's file names and server format. docs/hosts.md gives its rules."""

import re
from typing import TYPE_CHECKING

from shelfscope.sources.host_files import COMMON_KEYS, EDITOR_VARIABLES, Dialect, HostFiles

if TYPE_CHECKING:
    from shelfscope.sources.formats.settings_file import Config
    from shelfscope.sources.plan import DeclaredServers


def _read_servers(config: "Config", folder: str) -> "DeclaredServers":
    from shelfscope.hosts.gemini_cli.server_file import read_servers

    return read_servers(config, FILES.dialect, folder)


FILES = HostFiles(
    Dialect(
        "Gemini CLI",
        "mcpServers",
        COMMON_KEYS
        | {"cwd": "cwd", "http_url": "httpUrl", "only": "includeTools", "without": "excludeTools"},
        allows_comments=True,
        variables=lambda text, _: re.sub(r"\$(\w+)", r"${\1}", text),
        unexpanded=EDITOR_VARIABLES,
        variable_syntax="${NAME}",
        text_only=("env",),
    ),
    server_files=(".gemini/settings.json",),
    server_file_endings=("settings.json",),
    read_servers=_read_servers,
    run_files=("session-*.json",),
    run_key="projectHash",
)
