"""Where Claude Code finds MCP servers."""

import os
import re

from shelfscope.hosts.claude_code import FILES, settings
from shelfscope.hosts.claude_code.server_file import in_plugin
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.sources.formats.settings_file import Config
from shelfscope.sources.plan import DeclaredServers, ServerSpec
from shelfscope.sources.servers.dialects import declared_in, first_wins


def clean(name: str) -> str:
    """A server's or a tool's name as it appears in the name that the model sees."""
    return re.sub("[^A-Za-z0-9_-]", "_", name)


def declared(host_env: HostEnvironment) -> DeclaredServers:
    """All its servers, by priority: local, project, user, then plugins."""
    state, folder, dialect = settings.state(host_env), host_env.folder, FILES.dialect
    found = [
        declared_in(host_env.config(host_env.path(f)), dialect, folder)
        for f in host_env.option("--mcp-config")
    ]
    if "--strict-mcp-config" in host_env.args:
        return first_wins(found)
    for key in map(host_env.known_as, (folder, host_env.repository()[-1])):
        found.append(declared_in(state, dialect, folder, ("projects", key, "mcpServers")))
    files = [host_env.config(above, ".mcp.json") for above in host_env.upward(past_git=True)]
    if host_env.exists(os.path.join(folder, settings.MANIFEST)):
        found.append(in_plugin(files.pop(0), dialect, folder, folder))
    found += [declared_in(config, dialect, folder) for config in files]
    found.append(declared_in(state, dialect, folder))
    for plugin in settings.plugins(host_env):
        names = (".mcp.json", *plugin.manifest.strings("mcpServers"))
        for config in (
            plugin.manifest,
            *(host_env.config(host_env.path(n, plugin.folder)) for n in names),
        ):
            servers, findings = in_plugin(config, dialect, plugin.folder, folder)
            named = [s._replace(label=f"plugin:{plugin.name}:{s.label}") for s in servers]
            if off := plugin.off:
                named = [s if s.off else s.turned_off(off.reason, off.fix) for s in named]
            found.append(DeclaredServers(tuple(named), findings))
    servers, findings = first_wins(found)
    servers = tuple(_apply_settings(host_env, spec) for spec in servers)
    return DeclaredServers(servers, findings)


def _apply_settings(host_env: HostEnvironment, spec: ServerSpec) -> ServerSpec:
    """Turn the server, or some of its tools, off where the settings say so."""
    state, layers = settings.state(host_env), settings.layers(host_env)
    project = Config(state.file, settings.project_state(host_env))
    lists = [(project, "disabledMcpServers")]
    if os.path.basename(spec.file) == ".mcp.json":
        lists += [(config, "disabledMcpjsonServers") for config in (project, *layers)]
    for config, key in lists:
        if spec.label in config.strings(key):
            setting = f"`{key}` in {host_env.shown(config.file)}"
            return spec.turned_off(f"{setting} lists it")
    prefix = f"mcp__{clean(spec.label)}__"
    denied = {rule: c.file for c in layers for rule in c.strings("permissions", "deny")}
    if prefix[:-2] in denied or f"{prefix}*" in denied:
        return spec._replace(only_tools=())
    rules = [rule for rule in denied if rule.startswith(prefix)]
    files = " and ".join(dict.fromkeys(host_env.shown(denied[rule]) for rule in rules))
    return spec.without((r.removeprefix(prefix) for r in rules), f"`permissions.deny` in {files}")
