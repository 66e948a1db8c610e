"""Claude Code's settings, and the plugins that they turn on."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.core.jsontext import Record, record_of, records_of, text_of
from shelfscope.hosts.common import hooks_in
from shelfscope.hosts.environment import Place
from shelfscope.hosts.protocol import Program
from shelfscope.sources.entries import Cause
from shelfscope.sources.findings import Unreadable
from shelfscope.sources.formats.settings_file import Config, merged, parse_config

TITLE = "Claude Code"
MANIFEST = os.path.join(".claude-plugin", "plugin.json")
_MANAGED = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}
MANAGED_FOLDER = _MANAGED.get(sys.platform, "/etc/claude-code")


class Plugin(NamedTuple):
    """`off` says why it is not loaded, and `is_unsure` that files cannot tell whether it is."""

    name: str
    folder: str
    manifest: Config
    off: Cause | None = None
    is_unsure: bool = False


def config_folder(place: Place) -> str:
    """`~/.claude`, unless it is moved."""
    return place.moved_by("CLAUDE_CONFIG_DIR", "~/.claude")


def state(place: Place) -> Config:
    """`~/.claude.json`: servers, trust and usage. The host writes it at every start."""
    return place.config(place.moved_by("CLAUDE_CONFIG_DIR", "~"), ".claude.json")


def project_state(place: Place) -> Record:
    """This folder's part of `state`."""
    projects = state(place).table("projects")
    return record_of(projects.get(place.repository()[-1])) | record_of(projects.get(place.folder))


def managed(place: Place) -> list[Config]:
    """An administrator's settings, which beat all others."""
    more = place.files_in(os.path.join(MANAGED_FOLDER, "managed-settings.d"), ".json")
    return [place.config(MANAGED_FOLDER, "managed-settings.json"), *map(place.config, more)]


def from_arguments(place: Place) -> Config:
    """What `--settings` gives: JSON, or a file of it."""
    for value in place.option("--settings")[-1:]:
        if not value.lstrip().startswith("{"):
            return place.config(place.path(value))
        with contextlib.suppress(Unreadable):
            return parse_config("--settings", value)
    return Config("--settings", {})


def layers(place: Place) -> list[Config]:
    """Weakest first."""
    project = [
        place.config(place.folder, ".claude", f"settings{kind}.json") for kind in ("", ".local")
    ]
    user = place.config(config_folder(place), "settings.json")
    return [user, *project, from_arguments(place), *managed(place)]


def variables(place: Place) -> dict[str, str]:
    """The environment as the host sees it: `env` in its settings beats the process's."""
    given = merged([state(place), *layers(place)]).table("env")
    return {**place.env, **{name: str(value) for name, value in given.items()}}


def project_folders(place: Place) -> list[str]:
    """The folders whose `.claude` is read, nearest first."""
    folders = place.upward()
    if place.home in folders:
        folders = folders[: folders.index(place.home)]
    return [*folders, *map(place.path, place.option("--add-dir"))]


def plugin_at(place: Place, folder: str, name: str = "") -> Plugin:
    """It goes by its manifest's name, if it has one."""
    manifest = place.config(folder, MANIFEST)
    return Plugin(
        text_of(manifest.get("name")) or name or os.path.basename(folder), folder, manifest
    )


def plugins(place: Place) -> list[Plugin]:
    """Those that are installed or enabled, whether or not they load."""
    store = os.path.join(config_folder(place), "plugins")
    markets, installed = (
        place.config(store, "known_marketplaces.json"),
        place.config(store, "installed_plugins.json"),
    )
    enabled = merged(layers(place)).table("enabledPlugins")
    found = []
    for key in {**enabled, **installed.table("plugins")}:
        name, _, market = key.partition("@")
        location = place.path(text_of(markets.get(market, "installLocation")))
        catalogue = place.config(location, ".claude-plugin", "marketplace.json")
        entry = next((e for e in records_of(catalogue.get("plugins")) if e.get("name") == name), {})
        installs = records_of(installed.get("plugins", key))
        ours = [i for i in installs if i.get("projectPath") in (None, *place.repository())]
        folder = text_of(next(iter(ours or installs), {}).get("installPath"))
        is_live = markets.get(market, "source", "source") == "directory" and isinstance(
            entry.get("source"), str
        )
        if is_live:
            folder = place.path(entry["source"], location)
        if not folder:
            continue
        plugin = plugin_at(place, place.path(folder), name)
        if not enabled.get(key):
            fix = f'Add "{key}": true to `enabledPlugins` in your settings.'
            plugin = plugin._replace(off=Cause(f"its plugin {key} is not enabled", fix))
        elif not entry or not markets.get(market):
            reason = f"no known marketplace lists its plugin {key}"
            plugin = plugin._replace(off=Cause(reason, "Add the marketplace again.", "host-drops"))
        # A marketplace's entry may stand in for the plugin's own manifest.
        manifest = plugin.manifest._replace(values=entry | plugin.manifest.values)
        found.append(plugin._replace(manifest=manifest, is_unsure=not (ours or is_live)))
    return [*found, *(plugin_at(place, place.path(f)) for f in place.option("--plugin-dir"))]


def programs(place: Place) -> Iterator[Program]:
    """The hooks that a start may run."""
    configs = layers(place)
    if merged(configs).get("disableAllHooks") is True:
        configs = managed(place)
    else:
        for plugin in plugins(place):
            if not plugin.off:
                files = ("hooks/hooks.json", *plugin.manifest.strings("hooks"))
                configs += [
                    plugin.manifest,
                    *(place.config(place.path(f, plugin.folder)) for f in files),
                ]
    for config in configs:
        yield from hooks_in(config)
