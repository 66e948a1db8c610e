"""Codex's configuration, its plugins and its MCP servers."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.core.jsontext import text_of
from shelfscope.hosts.common import hooks_in
from shelfscope.hosts.environment import Place
from shelfscope.hosts.protocol import Program
from shelfscope.sources.entries import Cause
from shelfscope.sources.findings import Unreadable
from shelfscope.sources.formats.settings_file import Config, merged, parse_config
from shelfscope.sources.servers.dialects import COMMON_KEYS, Declared, declared_in, first_wins
from shelfscope.sources.servers.files import CODEX

TITLE = "Codex"
SYSTEM_FOLDER = "/etc/codex"
_MANIFESTS = (".codex-plugin", ".claude-plugin", ".cursor-plugin")


class Plugin(NamedTuple):
    """One installed version of a plugin. `off` says why it is not loaded."""

    name: str
    folder: str
    manifest: Config
    off: Cause | None = None


def home(place: Place) -> str:
    """`~/.codex`, unless it is moved."""
    return place.moved_by("CODEX_HOME", "~/.codex")


def overrides(place: Place) -> list[Config]:
    """What `-c`, `--enable` and `--disable` set."""
    pairs = [value.partition("=")[::2] for value in place.option("-c", "--config")]
    pairs += [(f"features.{name}", "true") for name in place.option("--enable")]
    pairs += [(f"features.{name}", "false") for name in place.option("--disable")]
    configs = []
    for key, value in pairs:
        # A value that is not TOML is taken as text.
        for written in (value, json.dumps(value)):
            with contextlib.suppress(Unreadable):
                configs.append(parse_config("-c.toml", f"{key} = {written}"))
                break
    return configs


def user_layers(place: Place) -> list[Config]:
    """The system's file, the user's, and a chosen profile's."""
    profiles = [f"{name}.config.toml" for name in place.option("-p", "--profile")]
    files = [place.config(home(place), name) for name in ("config.toml", *profiles)]
    return [place.config(SYSTEM_FOLDER, "config.toml"), *files]


def trust(place: Place) -> str:
    """`trusted`, `untrusted`, or empty."""
    config = merged(user_layers(place))
    levels = (
        config.get("projects", key, "trust_level") for key in (place.folder, place.repository()[-1])
    )
    return text_of(next(filter(None, levels), ""))


def project_folders(place: Place) -> list[str]:
    """Each `.codex` of the project, nearest first."""
    return [path for f in place.repository() if (path := os.path.join(f, ".codex")) != home(place)]


def trusted_folders(place: Place) -> list[str]:
    """The user's folder, then the project's if it is trusted. Weakest first."""
    return [home(place), *(project_folders(place)[::-1] if trust(place) == "trusted" else ())]


def layers(place: Place) -> list[Config]:
    """Weakest first."""
    projects = [place.config(folder, "config.toml") for folder in trusted_folders(place)[1:]]
    return [*user_layers(place), *projects, *overrides(place)]


def manifest_in(place: Place, folder: str) -> Config | None:
    """The manifest that makes `folder` a plugin, if it has one."""
    for name in _MANIFESTS:
        if place.cache.holds(folder, name):
            config = place.config(folder, name, "plugin.json")
            if config.values:
                return config
    return None


def _newness(folder: str) -> tuple[bool, list[int]]:
    version = os.path.basename(folder)
    return version == "local", [int(number) for number in re.findall(r"\d{1,9}", version)]


def plugins(place: Place) -> Iterator[Plugin]:
    """The newest version of each plugin that the configuration names."""
    config = merged(layers(place))
    for key in sorted(config.table("plugins")):
        name, _, market = key.partition("@")
        versions = place.folders_in(os.path.join(home(place), "plugins", "cache", market, name))
        folder = max(versions, key=_newness, default="")
        manifest = manifest_in(place, folder) if folder else None
        if manifest:
            plugin = Plugin(text_of(manifest.get("name")) or name, folder, manifest)
            if False in (config.get("plugins", key, "enabled"), config.get("features", "plugins")):
                plugin = plugin._replace(
                    off=Cause(f"its plugin {key} is not enabled", "Enable it.")
                )
            yield plugin


def servers(place: Place) -> Declared:
    """A project's servers count only once it is trusted."""
    found = [declared_in(config, CODEX, place.folder) for config in reversed(layers(place))]
    for folder in set(project_folders(place)) - set(trusted_folders(place)):
        untrusted = declared_in(place.config(folder, "config.toml"), CODEX, place.folder)
        users_file = place.shown(os.path.join(home(place), "config.toml"))
        why = f'the project has no `trust_level = "trusted"` under `[projects]` in {users_file}'
        off = (spec._replace(off=why) for spec in untrusted.servers)
        found.append(untrusted._replace(servers=tuple(off)))
    for plugin in plugins(place):
        if not plugin.off:
            config = place.config(plugin.folder, ".mcp.json")
            path = ("mcpServers",) if "mcpServers" in config.values else ()
            found.append(
                declared_in(
                    config,
                    CODEX._replace(
                        wrapper="mcpServers", keys={**CODEX.keys, **COMMON_KEYS}, unexpanded=""
                    ),
                    plugin.folder,
                    path,
                )
            )
    return first_wins(found)


def programs(place: Place) -> Iterator[Program]:
    """Codex runs a hook only once the user has trusted it; each is listed all the same."""
    files = [place.config(folder, "hooks.json") for folder in trusted_folders(place)]
    files += [place.config(p.folder, "hooks", "hooks.json") for p in plugins(place) if not p.off]
    for config in [*layers(place), *files]:
        yield from hooks_in(config)
