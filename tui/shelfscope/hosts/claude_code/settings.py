"""Claude Code's settings, and the plugins that they turn on."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import Record, record_of, records_of, text_of
from shelfscope.hosts.common import hooks_in
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Program
from shelfscope.sources.entries import Cause, switched_off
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
    # Its key in `enabledPlugins`, if it was installed from a marketplace.
    key: str = ""


def config_folder(host_env: HostEnvironment) -> str:
    """`~/.claude`, unless it is moved."""
    return host_env.moved_by("CLAUDE_CONFIG_DIR", "~/.claude")


def state(host_env: HostEnvironment) -> Config:
    """`~/.claude.json`: servers, trust and usage. The host writes it at every start."""
    return host_env.config(host_env.moved_by("CLAUDE_CONFIG_DIR", "~"), ".claude.json")


def project_state(host_env: HostEnvironment) -> Record:
    """This folder's part of `state`."""
    projects = state(host_env).table("projects")
    top, folder = map(host_env.known_as, (host_env.repository()[-1], host_env.folder))
    return record_of(projects.get(top)) | record_of(projects.get(folder))


def managed(host_env: HostEnvironment) -> list[Config]:
    """An administrator's settings, which beat all others."""
    more = host_env.files_in(os.path.join(MANAGED_FOLDER, "managed-settings.d"), ".json")
    return [host_env.config(MANAGED_FOLDER, "managed-settings.json"), *map(host_env.config, more)]


def from_arguments(host_env: HostEnvironment) -> Config:
    """What `--settings` gives: JSON, or a file of it."""
    for value in host_env.option("--settings")[-1:]:
        if not value.lstrip().startswith("{"):
            return host_env.config(host_env.path(value))
        with contextlib.suppress(Unreadable):
            return parse_config("--settings", value)
    return Config("--settings", {})


def layers(host_env: HostEnvironment) -> list[Config]:
    """Weakest first."""
    project = [
        host_env.config(host_env.folder, ".claude", f"settings{kind}.json")
        for kind in ("", ".local")
    ]
    user = host_env.config(config_folder(host_env), "settings.json")
    return [user, *project, from_arguments(host_env), *managed(host_env)]


def local_file(host_env: HostEnvironment) -> str:
    """This user's settings for this project, which beat the project's and the user's own."""
    return os.path.join(host_env.folder, ".claude", "settings.local.json")


def variables(host_env: HostEnvironment) -> dict[str, str]:
    """The environment as the host sees it: `env` in its settings beats the process's."""
    given = merged([state(host_env), *layers(host_env)]).table("env")
    return {**host_env.variables, **{name: str(value) for name, value in given.items()}}


def project_folders(host_env: HostEnvironment) -> list[str]:
    """The folders whose `.claude` is read, nearest first."""
    folders = host_env.upward()
    if host_env.home in folders:
        folders = folders[: folders.index(host_env.home)]
    return [*folders, *map(host_env.path, host_env.option("--add-dir"))]


def plugin_at(host_env: HostEnvironment, folder: str, name: str = "") -> Plugin:
    """It goes by its manifest's name, if it has one."""
    manifest = host_env.config(folder, MANIFEST)
    return Plugin(
        text_of(manifest.get("name")) or name or os.path.basename(folder), folder, manifest
    )


def plugins(host_env: HostEnvironment) -> list[Plugin]:
    """Those that are installed or enabled, whether or not they load."""
    store = os.path.join(config_folder(host_env), "plugins")
    markets, installed = (
        host_env.config(store, "known_marketplaces.json"),
        host_env.config(store, "installed_plugins.json"),
    )
    enabled = merged(layers(host_env)).table("enabledPlugins")
    found = []
    for key in {**enabled, **installed.table("plugins")}:
        name, _, market = key.partition("@")
        location = host_env.path(text_of(markets.get(market, "installLocation")))
        catalogue = host_env.config(location, ".claude-plugin", "marketplace.json")
        entry = next((e for e in records_of(catalogue.get("plugins")) if e.get("name") == name), {})
        installs = records_of(installed.get("plugins", key))
        ours = [
            i
            for i in installs
            if i.get("projectPath") in (None, *map(host_env.known_as, host_env.repository()))
        ]
        folder = text_of(next(iter(ours or installs), {}).get("installPath"))
        is_live = markets.get(market, "source", "source") == "directory" and isinstance(
            entry.get("source"), str
        )
        if is_live:
            folder = host_env.path(entry["source"], location)
        if not folder:
            continue
        plugin = plugin_at(host_env, host_env.path(folder), name)
        if enabled.get(key) is False:
            plugin = plugin._replace(off=switched_off(f"its plugin {key} is turned off", code=""))
        elif not enabled.get(key):
            fix = f'Add "{key}": true to `enabledPlugins` in your settings.'
            plugin = plugin._replace(off=Cause(f"its plugin {key} is not enabled", fix))
        elif not entry or not markets.get(market):
            reason = f"no known marketplace lists its plugin {key}"
            plugin = plugin._replace(off=Cause(reason, "Add the marketplace again.", "host-drops"))
        # A marketplace's entry may stand in for the plugin's own manifest.
        manifest = plugin.manifest._replace(values=entry | plugin.manifest.values)
        found.append(plugin._replace(key=key, manifest=manifest, is_unsure=not (ours or is_live)))
    return [
        *found,
        *(plugin_at(host_env, host_env.path(f)) for f in host_env.option("--plugin-dir")),
    ]


def programs(host_env: HostEnvironment) -> Iterator[Program]:
    """The hooks that a start may run."""
    configs = layers(host_env)
    if merged(configs).get("disableAllHooks") is True:
        configs = managed(host_env)
    else:
        for plugin in plugins(host_env):
            if not plugin.off:
                files = ("hooks/hooks.json", *plugin.manifest.strings("hooks"))
                configs += [
                    plugin.manifest,
                    *(host_env.config(host_env.path(f, plugin.folder)) for f in files),
                ]
    for config in configs:
        yield from hooks_in(config)
