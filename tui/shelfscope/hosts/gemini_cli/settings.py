"""Gemini CLI's settings, its extensions and its MCP servers."""

import json
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.core.jsontext import text_of
from shelfscope.hosts.common import hooks_in, turned_off
from shelfscope.hosts.environment import Place
from shelfscope.hosts.protocol import Program
from shelfscope.sources.entries import Cause
from shelfscope.sources.findings import as_prefix
from shelfscope.sources.formats.settings_file import Config, merged
from shelfscope.sources.plan import ServerSpec, is_within
from shelfscope.sources.servers.dialects import Declared, declared_in, first_wins
from shelfscope.sources.servers.files import GEMINI_CLI

TITLE = "Gemini CLI"
_SYSTEM = {
    "darwin": "/Library/Application Support/GeminiCli",
    "win32": r"C:\ProgramData\gemini-cli",
}


class Extension(NamedTuple):
    """`off` says why it is not loaded."""

    name: str
    folder: str
    manifest: Config
    off: Cause | None = None


def user_home(place: Place) -> str:
    """The folder that holds `.gemini` and `.agents`."""
    return place.moved_by("GEMINI_CLI_HOME", "~")


def home(place: Place) -> str:
    """`~/.gemini`, unless it is moved."""
    return os.path.join(user_home(place), ".gemini")


def layers(place: Place) -> list[Config]:
    """The system's defaults, the user's, the project's and the system's: weakest first."""
    usual = os.path.join(_SYSTEM.get(sys.platform, "/etc/gemini-cli"), "settings.json")
    system = place.moved_by("GEMINI_CLI_SYSTEM_SETTINGS_PATH", usual)
    defaults = place.moved_by(
        "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
        os.path.join(os.path.dirname(system), "system-defaults.json"),
    )
    own = [os.path.join(folder, "settings.json") for folder in (home(place), place.path(".gemini"))]
    return [place.config(file, comments=True) for file in (defaults, *own, system)]


def history_folder(place: Place) -> str | None:
    """Where the chats and the memory of this folder are kept, once it has been used."""
    slug = place.config(home(place), "projects.json").get("projects", place.folder)
    return os.path.join(home(place), "tmp", slug) if isinstance(slug, str) else None


def is_trusted(place: Place) -> bool:
    """Until it is, the host reads nothing of the project's."""
    if merged(layers(place)).get("security", "folderTrust", "enabled") is False:
        return True
    file = place.moved_by(
        "GEMINI_CLI_TRUSTED_FOLDERS_PATH", os.path.join(home(place), "trustedFolders.json")
    )
    verdict = place.env.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"
    for path, how in sorted(place.config(file, comments=True).values.items()):
        if is_within(place.folder, os.path.dirname(path) if how == "TRUST_PARENT" else path):
            verdict = how != "DO_NOT_TRUST"
    return verdict


def extensions(place: Place) -> Iterator[Extension]:
    """Those that are installed, whether or not they are on here."""
    store = os.path.join(home(place), "extensions")
    switches = place.config(store, "extension-enablement.json")
    for folder in place.folders_in(store):
        install = place.config(folder, ".gemini-extension-install.json")
        if install.get("type") == "link":
            folder = place.path(text_of(install.get("source")))
        manifest = place.config(folder, "gemini-extension.json")
        name, off = text_of(manifest.get("name")), None
        for rule in switches.strings(name, "overrides"):
            path = rule.removeprefix("!")
            if as_prefix(place.folder) == path or (
                path.endswith("*") and is_within(place.folder, path[:-1])
            ):
                off = turned_off(place, switches, name) if rule.startswith("!") else None
        if not (name and manifest.get("version")):
            fix = "Give gemini-extension.json a `name` and a `version`."
            off = Cause("its extension has no sound manifest", fix, "host-drops")
        yield Extension(name or os.path.basename(folder), folder, manifest, off)


def servers(place: Place) -> Declared:
    """The settings' servers, then the extensions'."""
    configs = layers(place)
    found = [declared_in(config, GEMINI_CLI, place.folder) for config in reversed(configs)]
    for extension in extensions(place):
        if not extension.off:
            text = json.dumps(extension.manifest.values).replace("${/}", "/")
            for name, path in (
                ("extensionPath", extension.folder),
                ("workspacePath", place.folder),
            ):
                text = text.replace(f"${{{name}}}", json.dumps(path)[1:-1])
            found.append(
                declared_in(
                    extension.manifest._replace(values=json.loads(text)), GEMINI_CLI, place.folder
                )
            )
    switches = place.config(home(place), "mcp-server-enablement.json")

    def switched(spec: ServerSpec) -> ServerSpec:
        for config in configs:
            allowed = config.strings("mcp", "allowed")
            if spec.label in config.strings("mcp", "excluded") or (
                allowed and spec.label not in allowed
            ):
                return spec._replace(off=f"`mcp` in {place.shown(config.file)} rules it out")
        if switches.get(spec.label.lower(), "enabled") is False:
            return spec._replace(off=f"{place.shown(switches.file)} turns it off")
        return spec

    declared = first_wins(found)
    return declared._replace(servers=tuple(map(switched, declared.servers)))


def programs(place: Place) -> Iterator[Program]:
    """Hooks, and commands that find tools."""
    hooks = [place.config(e.folder, "hooks", "hooks.json") for e in extensions(place) if not e.off]
    for config in [*layers(place), *hooks]:
        yield from hooks_in(config)
        for path in (("mcp", "serverCommand"), ("tools", "discoveryCommand")):
            for command in config.strings(*path):
                yield Program(".".join(path), command, config.file)
