"""The settings that turn things off in Codex. Most count only in the user's own file."""

import os

from shelfscope.base.jsontext import Record
from shelfscope.hosts.codex import settings
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Switch

# Few of its own tools have a setting.
_TOOLS: dict[str, Record] = {
    "web_search": {"web_search": "disabled"},
    "web__run": {"web_search": "disabled"},
}


def switch(host_env: HostEnvironment, kind: str, name: str, file: str) -> Switch | None:
    """An agent has no setting."""
    users = os.path.join(settings.home(host_env), "config.toml")
    if kind == "plugin":
        keys = {p.key: {"enabled": False} for p in settings.plugins(host_env) if p.name == name}
        return Switch(users, {"plugins": keys}) if keys else None
    if kind == "skill":
        rule: Record = {"path": file} if file else {"name": name}
        return Switch(users, {"skills": {"config": [rule | {"enabled": False}]}})
    if kind == "server" and file.endswith(".toml"):
        return Switch(file, {"mcp_servers": {name: {"enabled": False}}})
    return Switch(users, _TOOLS[name]) if kind == "tool" and name in _TOOLS else None
