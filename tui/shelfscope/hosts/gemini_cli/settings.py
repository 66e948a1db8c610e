"""Gemini CLI's settings, its extensions and its MCP servers."""

import json
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.base.findings import as_prefix
from shelfscope.base.jsontext import text_of
from shelfscope.hosts.common import hooks_in, turned_off
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.gemini_cli import FILES
from shelfscope.hosts.gemini_cli.server_file import apply_server_lists
from shelfscope.hosts.protocol import Program
from shelfscope.sources.entries import Cause
from shelfscope.sources.formats.settings_file import Config, merged
from shelfscope.sources.plan import DeclaredServers, ServerSpec, is_within
from shelfscope.sources.servers.dialects import declared_in, first_wins

TITLE = FILES.dialect.title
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


def user_home(host_env: HostEnvironment) -> str:
    """The folder that holds `.gemini` and `.agents`."""
    return host_env.moved_by("GEMINI_CLI_HOME", "~")


def home(host_env: HostEnvironment) -> str:
    """`~/.gemini`, unless it is moved."""
    return os.path.join(user_home(host_env), ".gemini")


def layers(host_env: HostEnvironment) -> list[Config]:
    """The system's defaults, the user's, the project's and the system's: weakest first."""
    usual = os.path.join(_SYSTEM.get(sys.platform, "/etc/gemini-cli"), "settings.json")
    system = host_env.moved_by("GEMINI_CLI_SYSTEM_SETTINGS_PATH", usual)
    defaults = host_env.moved_by(
        "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
        os.path.join(os.path.dirname(system), "system-defaults.json"),
    )
    own = [
        os.path.join(folder, "settings.json")
        for folder in (home(host_env), host_env.path(".gemini"))
    ]
    return [host_env.config(file, comments=True) for file in (defaults, *own, system)]


def history_folder(host_env: HostEnvironment) -> str | None:
    """Where the chats and the memory of this folder are kept, once it has been used."""
    slug = host_env.config(home(host_env), "projects.json").get(
        "projects", host_env.known_as(host_env.folder)
    )
    return os.path.join(home(host_env), "tmp", slug) if isinstance(slug, str) else None


def trust_rules(host_env: HostEnvironment) -> Config:
    """The user's file that says which folders are trusted."""
    usual = os.path.join(home(host_env), "trustedFolders.json")
    file = host_env.moved_by("GEMINI_CLI_TRUSTED_FOLDERS_PATH", usual)
    return host_env.config(file, comments=True)


def trust_level(host_env: HostEnvironment) -> str:
    """What the longest rule that covers the folder says, or an empty string if none does."""
    folder = os.path.realpath(host_env.known_as(host_env.folder))
    rules = trust_rules(host_env).values
    for path in sorted(rules, key=len, reverse=True):
        covered = os.path.dirname(path) if rules[path] == "TRUST_PARENT" else path
        if is_within(folder, os.path.realpath(covered)):
            return text_of(rules[path])
    return ""


def is_trusted(host_env: HostEnvironment) -> bool:
    """Whether the host trusts the folder. Until it does, it reads nothing of the project's."""
    chosen = host_env.variables.get("GEMINI_CLI_TRUST_WORKSPACE")
    if chosen == "false" or host_env.variables.get("GEMINI_RESTRICTED_MODE") == "true":
        return False
    is_asking = merged(layers(host_env)).get("security", "folderTrust", "enabled") is not False
    return chosen == "true" or not is_asking or trust_level(host_env).startswith("TRUST_")


def extensions(host_env: HostEnvironment) -> Iterator[Extension]:
    """Those that are installed, whether or not they are on here."""
    store = os.path.join(home(host_env), "extensions")
    switches = host_env.config(store, "extension-enablement.json")
    for folder in host_env.folders_in(store):
        install = host_env.config(folder, ".gemini-extension-install.json")
        if install.get("type") == "link":
            folder = host_env.path(text_of(install.get("source")))
        manifest = host_env.config(folder, "gemini-extension.json")
        name, off = text_of(manifest.get("name")), None
        for rule in switches.strings(name, "overrides"):
            path = rule.removeprefix("!")
            if as_prefix(host_env.folder) == path or (
                path.endswith("*") and is_within(host_env.folder, path[:-1])
            ):
                off = turned_off(host_env, switches, name) if rule.startswith("!") else None
        if not (name and manifest.get("version")):
            fix = "Give gemini-extension.json a `name` and a `version`."
            off = Cause("its extension has no valid manifest", fix, "host-drops")
        yield Extension(name or os.path.basename(folder), folder, manifest, off)


def servers(host_env: HostEnvironment) -> DeclaredServers:
    """The settings' servers, then the extensions'."""
    configs = layers(host_env)
    found = [declared_in(config, FILES.dialect, host_env.folder) for config in reversed(configs)]
    for extension in extensions(host_env):
        if not extension.off:
            text = json.dumps(extension.manifest.values).replace("${/}", "/")
            for name, path in (
                ("extensionPath", extension.folder),
                ("workspacePath", host_env.folder),
            ):
                text = text.replace(f"${{{name}}}", json.dumps(path)[1:-1])
            manifest = extension.manifest._replace(values=json.loads(text))
            found.append(declared_in(manifest, FILES.dialect, host_env.folder))
    switches = host_env.config(home(host_env), "mcp-server-enablement.json")

    def apply_settings(spec: ServerSpec) -> ServerSpec:
        if switches.get(spec.label.lower(), "enabled") is False:
            cause = turned_off(host_env, switches, spec.label.lower(), "enabled")
            spec = spec.turned_off(cause.reason, cause.fix)
        for config in configs:
            spec = apply_server_lists(spec, config, host_env.shown(config.file))
        return spec

    declared = first_wins(found)
    return declared._replace(servers=tuple(map(apply_settings, declared.servers)))


def programs(host_env: HostEnvironment) -> Iterator[Program]:
    """Hooks, and commands that find tools."""
    hooks = [
        host_env.config(e.folder, "hooks", "hooks.json") for e in extensions(host_env) if not e.off
    ]
    for config in [*layers(host_env), *hooks]:
        yield from hooks_in(config)
        for path in (("mcp", "serverCommand"), ("tools", "discoveryCommand")):
            for command in config.strings(*path):
                yield Program(".".join(path), command, config.file)
