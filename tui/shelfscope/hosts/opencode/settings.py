"""OpenCode's configuration, its permissions and its MCP servers."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import record_of, strings_of, text_of
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.opencode import FILES
from shelfscope.hosts.protocol import Program
from shelfscope.sources.formats.settings_file import Config, merged, parse_config
from shelfscope.sources.plan import DeclaredServers, ServerSpec
from shelfscope.sources.servers.dialects import declared_in, first_wins

TITLE = FILES.dialect.title
_NAMES = ("opencode.json", "opencode.jsonc")
_MANAGED = {"darwin": "/Library/Application Support/opencode", "win32": r"C:\ProgramData\opencode"}


def user_folder(host_env: HostEnvironment, kind: str = "CONFIG") -> str:
    """`kind` is CONFIG, DATA or STATE, as in the XDG variables."""
    usual = {
        "CONFIG": "~/.config",
        "DATA": "~/.local/share",
        "STATE": "~/.local/state",
        "CACHE": "~/.cache",
    }[kind]
    return os.path.join(host_env.moved_by(f"XDG_{kind}_HOME", usual), "opencode")


def is_on(host_env: HostEnvironment, *switches: str) -> bool:
    """Whether any of these `OPENCODE_…` variables is set to true."""
    return any(
        host_env.variables.get(f"OPENCODE_{name}", "").lower() in ("1", "true") for name in switches
    )


def project_chain(host_env: HostEnvironment) -> list[str]:
    """The folder and those above it, as far as the repository's top or else the root."""
    return [] if is_on(host_env, "DISABLE_PROJECT_CONFIG") else host_env.upward()


def config_folders(host_env: HostEnvironment) -> list[str]:
    """The folders that hold skills, agents and plugins. Weakest first."""
    folders = [
        user_folder(host_env),
        *(os.path.join(f, ".opencode") for f in (*project_chain(host_env), host_env.home)),
    ]
    return list(dict.fromkeys([*folders, host_env.moved_by("OPENCODE_CONFIG_DIR", folders[0])]))


def managed(host_env: HostEnvironment) -> list[Config]:
    """An administrator's files, which beat all others."""
    folder = host_env.moved_by(
        "OPENCODE_TEST_MANAGED_CONFIG_DIR", _MANAGED.get(sys.platform, "/etc/opencode")
    )
    return [host_env.config(folder, name, comments=True) for name in _NAMES]


def from_environment(host_env: HostEnvironment) -> Config:
    """What OPENCODE_CONFIG_CONTENT holds."""
    name = "OPENCODE_CONFIG_CONTENT"
    try:
        return parse_config(name, host_env.variables.get(name, ""), comments=True)
    except Unreadable as error:
        return Config(name, {}, problem=error.at(name))


def layers(host_env: HostEnvironment) -> list[Config]:
    """Weakest first."""
    user, *others = config_folders(host_env)
    files = [os.path.join(user, name) for name in ("config.json", *_NAMES)]
    files.append(host_env.moved_by("OPENCODE_CONFIG", files[0]))
    files += [
        os.path.join(f, name) for f in (*project_chain(host_env)[::-1], *others) for name in _NAMES
    ]
    configs = [host_env.config(file, comments=True) for file in dict.fromkeys(files)]
    return [*configs, from_environment(host_env), *managed(host_env)]


def main_agent_name(config: Config) -> str:
    """The agent that it starts with."""
    return text_of(config.get("default_agent")) or "build"


def is_denied(config: Config, tool: str, subject: str = "*") -> bool:
    """The last rule that matches wins."""
    agent = config.table("agent", main_agent_name(config))
    rules: list[tuple[str, str, object]] = []
    for scope in (config.values, agent):
        rules += [
            (key, "*", "allow" if on else "deny")
            for key, on in record_of(scope.get("tools")).items()
        ]
        permission = scope.get("permission")
        for key, rule in (
            {"*": permission} if isinstance(permission, str) else record_of(permission)
        ).items():
            rules += [
                (key, pattern, verdict)
                for pattern, verdict in (record_of(rule) or {"*": rule}).items()
            ]
    verdicts = [
        v for key, pattern, v in rules if fnmatchcase(tool, key) and fnmatchcase(subject, pattern)
    ]
    return verdicts[-1:] == ["deny"]


def rule_setting(host_env: HostEnvironment, configs: Sequence[Config], *tools: str) -> str:
    """Names the settings that hold a rule for any of these tools, and their files."""
    found = []
    for config in configs:
        for scope in ((), ("agent", main_agent_name(merged(configs)))):
            for key in ("tools", "permission"):
                rules = config.get(*scope, key)
                patterns = ["*"] if isinstance(rules, str) else record_of(rules)
                if any(fnmatchcase(tool, pattern) for tool in tools for pattern in patterns):
                    found.append(f"`{'.'.join((*scope, key))}` in {host_env.shown(config.file)}")
    return " or ".join(found)


def clean(name: str) -> str:
    """A server's or a tool's name as it appears in the name that the model sees."""
    return re.sub("[^A-Za-z0-9_-]", "_", name)


def servers(host_env: HostEnvironment) -> DeclaredServers:
    """A server's keys are merged across files. It is shown as the strongest file's."""
    configs = layers(host_env)
    config, found = merged(configs), []
    for layer in reversed(configs):
        whole = {label: config.get("mcp", label) for label in layer.table("mcp")}
        complete = layer._replace(values=layer.values | {"mcp": whole})
        found.append(declared_in(complete, FILES.dialect, host_env.folder))
    declared = first_wins(found)

    def filtered(spec: ServerSpec) -> ServerSpec:
        prefix = f"{clean(spec.label)}_"
        named = [*config.table("tools"), *config.table("permission")]
        denied = [name for name in named if name.startswith(prefix) and is_denied(config, name)]
        setting = rule_setting(host_env, configs, *denied)
        return spec.without((name.removeprefix(prefix) for name in denied), setting)

    return declared._replace(servers=tuple(map(filtered, declared.servers)))


def programs(host_env: HostEnvironment) -> Iterator[Program]:
    """Plugins and custom tools are code that it loads."""
    for config in layers(host_env):
        listed = config.get("plugin")
        for plugin in listed if isinstance(listed, list) else ():
            yield Program("plugin", " ".join(strings_of(plugin)), config.file)
    for folder in config_folders(host_env):
        for kind in ("plugin", "plugins", "tool", "tools"):
            for file in host_env.files_in(os.path.join(folder, kind), ".js", ".ts"):
                yield Program(kind.removesuffix("s"), host_env.shown(file), file)
