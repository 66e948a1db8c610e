"""Which skills, commands and agents Claude Code lists, and which of two wins a name."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shelfscope.base.jsontext import strings_of
from shelfscope.hosts.claude_code import settings
from shelfscope.hosts.claude_code.front_matter import MOST_BYTES, Markdown, read_document, scalar
from shelfscope.hosts.claude_code.settings import TITLE, Plugin
from shelfscope.hosts.common import hidden_by, locale_order, turned_off
from shelfscope.hosts.environment import FoundFile, HostEnvironment
from shelfscope.sources.entries import Cause, Entry, PartKind, Status, switched_off
from shelfscope.sources.formats.settings_file import Config, last_with, merged
from shelfscope.sources.plan import is_within


class Candidate(NamedTuple):
    """An entry before the budget is applied. `alias` is a name that is shown beside its own."""

    entry: Entry
    alias: str = ""


def folders(host_env: HostEnvironment, kind: str) -> list[str]:
    """Where the `skills`, `commands` or `agents` are, strongest first."""
    projects = [os.path.join(folder, ".claude") for folder in settings.project_folders(host_env)]
    bases = [
        os.path.join(settings.MANAGED_FOLDER, ".claude"),
        settings.config_folder(host_env),
        *projects,
    ]
    return [os.path.join(base, kind) for base in dict.fromkeys(bases)]


def plugin_roots(host_env: HostEnvironment, plugin: Plugin) -> list[str]:
    """A manifest's folders of skills add to the usual one."""
    written = ("skills", *plugin.manifest.strings("skills"))
    return list(dict.fromkeys(host_env.path(path, plugin.folder) for path in written))


def _packages(
    host_env: HostEnvironment, root: str, depths: tuple[int, ...] = (1,)
) -> list[FoundFile]:
    files = [f for f in host_env.walk(root) if f.name == "SKILL.md" and len(f.steps) in depths]
    return sorted(files, key=lambda found: locale_order(found.folder))


def _markdown(host_env: HostEnvironment, root: str) -> Iterator[tuple[str, FoundFile]]:
    for found in host_env.walk(root):
        if found.name == "SKILL.md" and found.steps:
            yield ":".join(found.steps), found
        elif found.name.endswith(".md"):
            yield ":".join((*found.steps, found.name[:-3])), found


def _denial(host_env: HostEnvironment, layers: Sequence[Config], *rules: str) -> Cause | None:
    """Why an entry is not listed, if the settings deny one of these rules."""
    for config in layers:
        for rule in config.strings("permissions", "deny"):
            if rule.removesuffix("(*)") in rules:
                where = f"{host_env.shown(config.file)}:{config.line_of('permissions', 'deny')}"
                return switched_off(f"{where} denies `{rule}`")
    return None


def _hidden_by_itself(document: Markdown, where: str) -> Cause | None:
    fields, line = document.fields, document.hiding_line
    if scalar(fields.get("disable-model-invocation")).lower() in ("true", "yes", "on", "1"):
        reason = f"`disable-model-invocation` at {where} keeps it for the user alone"
        return switched_off(reason, line)
    patterns = [p.strip() for text in strings_of(fields.get("paths")) for p in text.split(",")]
    if set(patterns) - {"**", ""}:
        reason = (
            f"`paths` at {where} leaves it out at the start, until a file "
            f"matching {', '.join(patterns)} is read"
        )
        return Cause(reason, "Remove `paths` if it should always be listed.", "skill-hidden", line)
    return None


class _SkillCollector:
    def __init__(self, host_env: HostEnvironment) -> None:
        self.host_env, self.layers = host_env, settings.layers(host_env)
        self.overrides = merged(self.layers).table("skillOverrides")
        self._denied = _denial(host_env, self.layers, "Skill")
        self.candidates: list[Candidate] = []
        self._files: set[str] = set()
        self._winners: dict[str, str] = {}

    def add(
        self, kind: PartKind, name: str, found: FoundFile, plugin: Plugin | None = None
    ) -> None:
        document = self.host_env.cache.read(read_document, found.path)
        if document is None or found.real in self._files:
            return
        self._files.add(found.real)
        prefix, owner = (f"{plugin.name}:", f"plugin {plugin.name}") if plugin else ("", "")
        entry = Entry(
            prefix + name,
            kind,
            found.path,
            cause=document.fault,
            disclosure=document.text,
            owner=owner,
        )
        cause = self._why_not(entry, document, plugin)
        if cause:
            self.candidates.append(Candidate(entry.left_out(cause)))
            return
        self._winners[entry.name] = found.path
        if document.rest_of_line:
            whole = document.text.removesuffix("...") + document.rest_of_line
            entry = entry._replace(status=Status.CUT, disclosure=whole, shown=document.text)
        if plugin and plugin.is_unsure:
            cause = Cause("its plugin is installed for another project", "Install it here.")
            entry = entry._replace(status=Status.AT_RISK, cause=cause)
        elif not plugin and self.overrides.get(name) == "name-only":
            entry = entry._replace(status=Status.NAME_ONLY, cause=self._override(name))
        alias = scalar(document.fields.get("name"))
        has_alias = kind is PartKind.SKILL and alias and alias != name and " " not in alias
        self.candidates.append(Candidate(entry, prefix + alias if has_alias else ""))

    def _override(self, name: str) -> Cause:
        config = last_with(self.layers, "skillOverrides", name)
        assert config
        return turned_off(self.host_env, config, "skillOverrides", name)

    def _why_not(self, entry: Entry, document: Markdown, plugin: Plugin | None) -> Cause | None:
        if plugin and plugin.off:
            return plugin.off
        if document.size > MOST_BYTES:
            reason = f"{TITLE} drops a file of over {MOST_BYTES:,} bytes"
            return Cause(reason, "Move the detail into other files of its folder.", "host-drops")
        if document.hiding_line:
            where = f"{self.host_env.shown(entry.file)}:{document.hiding_line}"
            if hidden := _hidden_by_itself(document, where):
                return hidden
        if plugin and entry.kind is PartKind.SKILL and not document.is_described:
            return Cause(
                f"{TITLE} drops a plugin's skill that has no description",
                "Give it a `description:`.",
                "host-drops",
            )
        if not plugin and self.overrides.get(entry.name) in ("off", "user-invocable-only"):
            return self._override(entry.name)
        if entry.name in self._winners:
            return hidden_by(self.host_env, self._winners[entry.name])
        folder, _, name = entry.file.rpartition(os.sep)
        if name != "SKILL.md" and self.host_env.cache.holds(folder, "SKILL.md"):
            reason = f"{TITLE} takes a folder with a SKILL.md for one command"
            return Cause(reason, "Move this file out of it.", "host-hides")
        return self._denied


def _plugin_holding(host_env: HostEnvironment, found: FoundFile) -> Plugin | None:
    folder = os.path.dirname(found.path)
    for _ in range(4):
        if host_env.cache.holds(folder, ".claude-plugin") and host_env.exists(
            os.path.join(folder, settings.MANIFEST)
        ):
            return settings.plugin_at(host_env, folder)
        folder = os.path.dirname(folder)
    return None


def skills_and_commands(host_env: HostEnvironment) -> list[Candidate]:
    """In the order of the listing."""
    collector, plugins = _SkillCollector(host_env), settings.plugins(host_env)
    is_trusted = settings.project_state(host_env).get("hasTrustDialogAccepted") is True
    for root in folders(host_env, "skills"):
        for found in _packages(host_env, root):
            if found.folder != "synced":
                collector.add(PartKind.SKILL, found.folder, found)
        if is_trusted or is_within(root, settings.config_folder(host_env)):
            inner = [
                f for f in host_env.folders_in(root) if host_env.cache.holds(f, ".claude-plugin")
            ]
            plugins += [settings.plugin_at(host_env, folder) for folder in inner]
    for found in host_env.loose:
        if found.name == "SKILL.md":
            collector.add(PartKind.SKILL, found.folder, found, _plugin_holding(host_env, found))
    commands = [
        command for root in folders(host_env, "commands") for command in _markdown(host_env, root)
    ]
    for name, found in sorted(commands, key=lambda command: locale_order(command[0])):
        collector.add(PartKind.COMMAND, name, found)
    for plugin in plugins:
        for name, found in _plugin_markdown(host_env, plugin, "commands"):
            collector.add(PartKind.COMMAND, name, found, plugin)
    for plugin in plugins:
        packages = [
            f for root in plugin_roots(host_env, plugin) for f in _packages(host_env, root, (0, 1))
        ]
        for found in packages or _packages(host_env, plugin.folder, (0,)):
            collector.add(PartKind.SKILL, found.folder, found, plugin)
    return collector.candidates


def _plugin_markdown(
    host_env: HostEnvironment, plugin: Plugin, kind: str
) -> Iterator[tuple[str, FoundFile]]:
    """A manifest's paths replace the usual folder."""
    for written in plugin.manifest.strings(kind) or (kind,):
        path = host_env.path(written, plugin.folder)
        if path.endswith(".md"):
            name = os.path.basename(path)
            yield name[:-3], FoundFile(path, os.path.realpath(path), (), name)
        else:
            yield from _markdown(host_env, path)


def agents(host_env: HostEnvironment) -> Iterator[Entry]:
    """Here the project's wins over the user's."""
    managed, user, *projects = folders(host_env, "agents")
    layers = settings.layers(host_env)
    files: list[tuple[FoundFile, Plugin | None]] = []
    files += [
        (found, None)
        for root in (managed, *projects, user)
        for _, found in _markdown(host_env, root)
    ]
    for plugin in settings.plugins(host_env):
        files += [(found, plugin) for _, found in _plugin_markdown(host_env, plugin, "agents")]
    winners: dict[str, str] = {}
    for found, owner in files:
        document = host_env.cache.read(read_document, found.path) or Markdown({})
        name, text = (scalar(document.fields.get(key)) for key in ("name", "description"))
        entry = Entry(
            name or found.name[:-3],
            PartKind.AGENT,
            found.path,
            disclosure=text.replace("\\n", "\n"),
        )
        if owner:
            entry = entry._replace(
                name=":".join((owner.name, *found.steps, entry.name)), owner=f"plugin {owner.name}"
            )
        rules = ("Agent", "Task", f"Agent({entry.name})", f"Task({entry.name})")
        denied = _denial(host_env, layers, *rules)
        if owner and owner.off:
            yield entry.left_out(owner.off)
        elif denied:
            yield entry.left_out(denied)
        elif not owner and not (name and text):
            reason = f"{TITLE} drops an agent that lacks a `name` or a `description`"
            yield entry.left_out(Cause(reason, "Give it both.", "host-drops"))
        elif winners.setdefault(entry.name, found.path) != found.path:
            yield entry.left_out(hidden_by(host_env, winners[entry.name]))
        else:
            tools = ", ".join(strings_of(document.fields.get("tools"))) or "All tools"
            listed = f"- {entry.name}: {entry.disclosure} (Tools: {tools})\n"
            yield entry._replace(shown=entry.disclosure, listed=listed)
