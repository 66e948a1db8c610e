"""The settings that turn things off in Claude Code, for this user in this project."""

import os

from shelfscope.hosts.claude_code import settings
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Switch

_KEPT = (
    # Without these it could not reach its skills, its agents or its deferred tools.
    *("Skill", "Agent", "Task", "ToolSearch"),
    # Without these it could not change a file.
    *("Edit", "MultiEdit", "Write"),
    # It sends this one even if a rule denies it.
    "DeferredToolPlaceholder",
)


def switch(host_env: HostEnvironment, kind: str, name: str, file: str) -> Switch | None:
    """The local settings file beats the project's and the user's."""
    local = settings.local_file(host_env)
    if kind == "plugin":
        keys = [p.key for p in settings.plugins(host_env) if p.name == name and p.key]
        return Switch(local, {"enabledPlugins": dict.fromkeys(keys, False)}) if keys else None
    if kind == "skill":
        return Switch(local, {"skillOverrides": {name: "off"}})
    if kind == "server" and os.path.basename(file) == ".mcp.json":
        return Switch(local, {"disabledMcpjsonServers": [name]})
    if kind == "server":
        project = {host_env.repository()[-1]: {"disabledMcpServers": [name]}}
        return Switch(settings.state(host_env).file, {"projects": project})
    rule = f"Agent({name})" if kind == "agent" else name
    return None if rule in _KEPT else Switch(local, {"permissions": {"deny": [rule]}})
