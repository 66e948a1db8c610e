"""OpenCode's file names and server format. docs/hosts.md gives its rules."""

import os
import re

from shelfscope.sources.host_files import Dialect, HostFiles, same_keys


def _variables(text: str, folder: str) -> str:
    """OpenCode writes `{env:NAME}` for a variable, and `{file:PATH}` for a file's contents."""

    def from_file(found: re.Match[str]) -> str:
        return "${file:" + os.path.join(folder, os.path.expanduser(found[1])) + "}"

    return re.sub(r"\{file:([^}]+)\}", from_file, re.sub(r"\{env:(\w+)\}", r"${\1:-}", text))


FILES = HostFiles(
    Dialect(
        "OpenCode",
        "mcp",
        same_keys("type", "command", "cwd", "url", "headers", "enabled") | {"env": "environment"},
        url_needs_type=True,
        allows_comments=True,
        variables=_variables,
        unexpanded=r"\$\{",
        variable_syntax="{env:NAME}",
        command_type=list,
        text_only=("command", "env", "headers"),
        required_types=("local", "remote"),
        # It takes any table with a valid `enabled` for a mere switch, and ignores the rest.
        refuses_to_start=lambda server: not isinstance(server.get("enabled"), bool),
    ),
    server_files=("opencode.jsonc", "opencode.json"),
    server_file_endings=(".json", ".jsonc"),
    run_files=("*opencode.db",),
)
