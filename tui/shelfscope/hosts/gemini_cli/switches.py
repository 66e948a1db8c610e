"""The settings that turn things off in Gemini CLI, in this project."""

import os
import shlex

from shelfscope.base.jsontext import Record
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.gemini_cli import settings
from shelfscope.hosts.protocol import Switch

# Without these it could not reach its skills and agents, or change a file.
_KEPT = ("activate_skill", "invoke_agent", "replace", "write_file")


def switch(host_env: HostEnvironment, kind: str, name: str, file: str) -> Switch | None:
    """Its plugins are called extensions."""
    if kind == "plugin":
        switches = os.path.join(settings.home(host_env), "extensions", "extension-enablement.json")
        command = f"gemini extensions disable {shlex.quote(name)} --scope workspace"
        return Switch(switches, {name: {"overrides": [f"!{host_env.folder}/*"]}}, command)
    if kind == "tool" and name in _KEPT:
        return None
    by_kind: dict[str, Record] = {
        "skill": {"skills": {"disabled": [name]}},
        "server": {"mcp": {"excluded": [name]}},
        "agent": {"agents": {"overrides": {name: {"enabled": False}}}},
        "tool": {"tools": {"exclude": [name]}},
    }
    return Switch(host_env.path(".gemini/settings.json"), by_kind[kind])
