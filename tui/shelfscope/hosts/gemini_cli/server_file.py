"""Reading one of Gemini CLI's files of servers on its own, without the user's settings."""

from shelfscope.base.findings import shown
from shelfscope.sources.formats.settings_file import Config
from shelfscope.sources.host_files import Dialect
from shelfscope.sources.plan import DeclaredServers, ServerSpec
from shelfscope.sources.servers.dialects import declared_in


def apply_server_lists(spec: ServerSpec, config: Config, file: str) -> ServerSpec:
    """Turn the server off if `mcp.excluded` or `mcp.allowed` says so. `file` is for messages."""
    allowed = config.strings("mcp", "allowed")
    if spec.label in config.strings("mcp", "excluded"):
        setting = f"`mcp.excluded` in {file}"
        return spec.turned_off(f"{setting} lists it")
    if allowed and spec.label not in allowed:
        setting = f"`mcp.allowed` in {file}"
        return spec.turned_off(f"{setting} does not list it", f"Add {spec.label!r} to {setting}.")
    return spec


def read_servers(config: Config, dialect: Dialect, folder: str) -> DeclaredServers:
    """The file's servers, filtered by its own lists."""
    servers, findings = declared_in(config, dialect, folder)
    file = shown(config.file, folder)
    return DeclaredServers(tuple(apply_server_lists(s, config, file) for s in servers), findings)
