"""Codex's file names and server format. docs/hosts.md gives its rules."""

from shelfscope.sources.host_files import Dialect, HostFiles, same_keys

_KEYS = same_keys("command", "args", "env", "cwd", "url", "enabled") | {
    "headers": "http_headers",
    "header_names": "env_http_headers",
    "env_names": "env_vars",
    "bearer_name": "bearer_token_env_var",
    "only": "enabled_tools",
    "without": "disabled_tools",
    "timeout_seconds": "tool_timeout_sec",
    "connect_timeout_seconds": "startup_timeout_sec",
}

FILES = HostFiles(
    Dialect(
        "Codex",
        "mcp_servers",
        _KEYS,
        unexpanded=r"\$\{",
        text_only=("args", "env", "headers", "only", "without"),
        refuses_to_start=lambda server: True,
    ),
    server_files=(".codex/config.toml",),
    server_file_endings=(".toml",),
)
