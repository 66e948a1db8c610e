"""Where Claude Code finds MCP servers."""

import os
import re
from collections.abc import Iterator

from shelfscope.core.jsontext import strings_of
from shelfscope.core.text import count
from shelfscope.hosts.claude_code import settings
from shelfscope.hosts.claude_code.settings import TITLE
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.sources.findings import Finding, Severity
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.servers.dialects import DeclaredServers, declared_in, first_wins
from shelfscope.sources.servers.files import CLAUDE_CODE, in_plugin


def clean(name: str) -> str:
    """A name as it stands in a tool's."""
    return re.sub("[^A-Za-z0-9_-]", "_", name)


def declared(host_env: HostEnvironment) -> DeclaredServers:
    """Local, then project, then user, then plugins."""
    state, folder = settings.state(host_env), host_env.folder
    found = [
        declared_in(host_env.config(host_env.path(f)), CLAUDE_CODE, folder)
        for f in host_env.option("--mcp-config")
    ]
    if "--strict-mcp-config" in host_env.args:
        return first_wins(found)
    for key in (folder, host_env.repository()[-1]):
        found.append(declared_in(state, CLAUDE_CODE, folder, ("projects", key, "mcpServers")))
    files = [host_env.config(above, ".mcp.json") for above in host_env.upward(past_git=True)]
    if host_env.exists(os.path.join(folder, settings.MANIFEST)):
        found.append(in_plugin(files.pop(0), folder, folder))
    found += [declared_in(config, CLAUDE_CODE, folder) for config in files]
    found.append(declared_in(state, CLAUDE_CODE, folder))
    for plugin in settings.plugins(host_env):
        names = (".mcp.json", *plugin.manifest.strings("mcpServers"))
        for config in (
            plugin.manifest,
            *(host_env.config(host_env.path(n, plugin.folder)) for n in names),
        ):
            servers, findings = in_plugin(config, plugin.folder, folder)
            off = plugin.off.reason if plugin.off else ""
            named = (
                s._replace(label=f"plugin:{plugin.name}:{s.label}", off=s.off or off)
                for s in servers
            )
            found.append(DeclaredServers(tuple(named), findings))
    servers, findings = first_wins(found)
    problems = [config.problem for config in (state, *files) if config.problem]
    return DeclaredServers(
        tuple(_switched(host_env, spec) for spec in servers),
        (*findings, *problems, *_misplaced(host_env)),
    )


def _switched(host_env: HostEnvironment, spec: ServerSpec) -> ServerSpec:
    project, layers = settings.project_state(host_env), settings.layers(host_env)
    lists = {"disabledMcpServers": strings_of(project.get("disabledMcpServers"))}
    if os.path.basename(spec.file) == ".mcp.json":
        key = "disabledMcpjsonServers"
        lists[key] = (
            *strings_of(project.get(key)),
            *(n for config in layers for n in config.strings(key)),
        )
    for key, labels in lists.items():
        if spec.label in labels:
            return spec._replace(off=f"`{key}` names it")
    prefix = f"mcp__{clean(spec.label)}__"
    denied = [rule for config in layers for rule in config.strings("permissions", "deny")]
    if prefix[:-2] in denied or f"{prefix}*" in denied:
        return spec._replace(only_tools=())
    return spec._replace(
        without_tools=tuple(r.removeprefix(prefix) for r in denied if r.startswith(prefix))
    )


def _misplaced(host_env: HostEnvironment) -> Iterator[Finding]:
    for name in (".mcp.json", "mcp.json", "settings.json", "settings.local.json"):
        config = host_env.config(host_env.folder, ".claude", name)
        labels = list(config.table("mcpServers"))
        if labels:
            message = (
                f"{TITLE} reads .mcp.json at the project's root, so it does not load "
                f"{count(len(labels), 'server')} from here: {', '.join(labels)}"
            )
            fix = "Move `mcpServers` up, into .mcp.json beside the .claude folder."
            yield Finding(
                Severity.WARNING,
                "bad-server",
                config.file,
                config.line_of("mcpServers"),
                message,
                fix,
            )
