"""The settings that turn things off in OpenCode, in this project."""

from shelfscope.base.jsontext import Record
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Switch

# The first two reach its skills and agents. One permission, `edit`, covers the others together.
_WITHOUT_SWITCH = ("skill", "task", "edit", "write", "apply_patch")


def switch(host_env: HostEnvironment, kind: str, name: str, file: str) -> Switch | None:
    """A denied skill, agent or tool is left out of the prompt."""
    by_kind: dict[str, Record] = {
        "skill": {"permission": {"skill": {name: "deny"}}},
        "agent": {"permission": {"task": {name: "deny"}}},
        "server": {"mcp": {name: {"enabled": False}}},
        "tool": {"permission": {name: "deny"}},
    }
    if kind not in by_kind or (kind == "tool" and name in _WITHOUT_SWITCH):
        return None
    commented, plain = host_env.path("opencode.jsonc"), host_env.path("opencode.json")
    return Switch(commented if host_env.exists(commented) else plain, by_kind[kind])
