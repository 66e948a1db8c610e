"""Codex's configuration, its plugins and its MCP servers."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import text_of
from shelfscope.hosts.codex import FILES
from shelfscope.hosts.common import hooks_in
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Program
from shelfscope.sources.entries import Cause, switched_off
from shelfscope.sources.formats.settings_file import Config, merged, parse_config
from shelfscope.sources.host_files import COMMON_KEYS
from shelfscope.sources.plan import DeclaredServers
from shelfscope.sources.servers.dialects import declared_in, first_wins

TITLE = FILES.dialect.title
SYSTEM_FOLDER = "/etc/codex"
# An administrator's files, which beat the command line.
MANAGED_FILES = ("managed_config.toml", "requirements.toml")
# The settings that decide where a request goes.
ROUTES = ("model_provider", "model_providers", "allowed_model_providers", "openai_base_url")
_MANIFESTS = (".codex-plugin", ".claude-plugin", ".cursor-plugin")


class Plugin(NamedTuple):
    """One installed version of a plugin. `off` says why it is not loaded."""

    name: str
    folder: str
    manifest: Config
    off: Cause | None = None
    key: str = ""


def home(host_env: HostEnvironment) -> str:
    """`~/.codex`, unless it is moved."""
    return host_env.moved_by("CODEX_HOME", "~/.codex")


def overrides(host_env: HostEnvironment) -> list[Config]:
    """What `-c`, `--enable` and `--disable` set."""
    pairs = [value.partition("=")[::2] for value in host_env.option("-c", "--config")]
    pairs += [(f"features.{name}", "true") for name in host_env.option("--enable")]
    pairs += [(f"features.{name}", "false") for name in host_env.option("--disable")]
    configs = []
    for key, value in pairs:
        # A value that is not TOML is taken as text.
        for written in (value, json.dumps(value)):
            with contextlib.suppress(Unreadable):
                configs.append(parse_config("-c.toml", f"{key} = {written}"))
                break
    return configs


def user_layers(host_env: HostEnvironment) -> list[Config]:
    """The system's file, the user's, and a chosen profile's."""
    profiles = [f"{name}.config.toml" for name in host_env.option("-p", "--profile")]
    files = [host_env.config(home(host_env), name) for name in ("config.toml", *profiles)]
    return [host_env.config(SYSTEM_FOLDER, "config.toml"), *files]


def trust(host_env: HostEnvironment) -> str:
    """`trusted`, `untrusted`, or empty."""
    config = merged(user_layers(host_env))
    levels = (
        config.get("projects", host_env.known_as(key), "trust_level")
        for key in (host_env.folder, host_env.repository()[-1])
    )
    return text_of(next(filter(None, levels), ""))


def project_folders(host_env: HostEnvironment) -> list[str]:
    """Each `.codex` of the project, nearest first."""
    return [
        path for f in host_env.repository() if (path := os.path.join(f, ".codex")) != home(host_env)
    ]


def trusted_folders(host_env: HostEnvironment) -> list[str]:
    """The user's folder, then the project's if it is trusted. Weakest first."""
    return [
        home(host_env),
        *(project_folders(host_env)[::-1] if trust(host_env) == "trusted" else ()),
    ]


def layers(host_env: HostEnvironment) -> list[Config]:
    """Weakest first."""
    projects = [host_env.config(folder, "config.toml") for folder in trusted_folders(host_env)[1:]]
    return [*user_layers(host_env), *projects, *overrides(host_env)]


def manifest_in(host_env: HostEnvironment, folder: str) -> Config | None:
    """The manifest that makes `folder` a plugin, if it has one."""
    for name in _MANIFESTS:
        if host_env.cache.holds(folder, name):
            config = host_env.config(folder, name, "plugin.json")
            if config.values:
                return config
    return None


def _newness(folder: str) -> tuple[bool, list[int]]:
    version = os.path.basename(folder)
    return version == "local", [int(number) for number in re.findall(r"\d{1,9}", version)]


def plugins(host_env: HostEnvironment) -> Iterator[Plugin]:
    """The newest version of each plugin that the configuration names."""
    config = merged(layers(host_env))
    for key in sorted(config.table("plugins")):
        name, _, market = key.partition("@")
        versions = host_env.folders_in(
            os.path.join(home(host_env), "plugins", "cache", market, name)
        )
        folder = max(versions, key=_newness, default="")
        manifest = manifest_in(host_env, folder) if folder else None
        if manifest:
            plugin = Plugin(text_of(manifest.get("name")) or name, folder, manifest, key=key)
            if False in (config.get("plugins", key, "enabled"), config.get("features", "plugins")):
                plugin = plugin._replace(
                    off=switched_off(f"its plugin {key} is turned off", code="")
                )
            yield plugin


def servers(host_env: HostEnvironment) -> DeclaredServers:
    """A project's servers count only once it is trusted."""
    dialect = FILES.dialect
    found = [declared_in(config, dialect, host_env.folder) for config in reversed(layers(host_env))]
    # A fault in a plugin's file, or in one that Codex does not trust, does not stop Codex.
    dialect = dialect._replace(refuses_to_start=lambda server: False)
    for folder in set(project_folders(host_env)) - set(trusted_folders(host_env)):
        untrusted = declared_in(host_env.config(folder, "config.toml"), dialect, host_env.folder)
        users_file = host_env.shown(os.path.join(home(host_env), "config.toml"))
        why = f'the project has no `trust_level = "trusted"` under `[projects]` in {users_file}'
        fix = f'In {users_file}, set `projects."{host_env.folder}".trust_level = "trusted"`.'
        off = (spec.turned_off(why, fix) for spec in untrusted.servers)
        found.append(untrusted._replace(servers=tuple(off)))
    # A plugin's .mcp.json may also use the keys that other programs use.
    keys = {**dialect.keys, **COMMON_KEYS}
    in_plugins = dialect._replace(wrapper="mcpServers", keys=keys, unexpanded="")
    for plugin in plugins(host_env):
        if not plugin.off:
            config = host_env.config(plugin.folder, ".mcp.json")
            path = ("mcpServers",) if "mcpServers" in config.values else ()
            found.append(declared_in(config, in_plugins, plugin.folder, path))
    return first_wins(found)


def programs(host_env: HostEnvironment) -> Iterator[Program]:
    """Codex runs a hook only once the user has trusted it; each is listed all the same."""
    files = [host_env.config(folder, "hooks.json") for folder in trusted_folders(host_env)]
    files += [
        host_env.config(p.folder, "hooks", "hooks.json") for p in plugins(host_env) if not p.off
    ]
    for config in [*layers(host_env), *files]:
        yield from hooks_in(config)
