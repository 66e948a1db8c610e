"""Which skills, commands and agents Claude Code lists, and which of two wins a name."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shelfscope.core.jsontext import strings_of
from shelfscope.hosts.claude_code import settings
from shelfscope.hosts.claude_code.front_matter import MOST_BYTES, Markdown, read_document, scalar
from shelfscope.hosts.claude_code.settings import TITLE, Plugin
from shelfscope.hosts.common import hidden_by, locale_order, turned_off
from shelfscope.hosts.environment import Found, Place
from shelfscope.sources.entries import Cause, Entry, PartKind, Status
from shelfscope.sources.formats.settings_file import Config, last_with, merged
from shelfscope.sources.plan import is_within


class Candidate(NamedTuple):
    """An entry before the budget is applied. `alias` is a name that is shown beside its own."""

    account: Entry
    alias: str = ""


def folders(place: Place, kind: str) -> list[str]:
    """Where the `skills`, `commands` or `agents` are, strongest first."""
    projects = [os.path.join(folder, ".claude") for folder in settings.project_folders(place)]
    bases = [
        os.path.join(settings.MANAGED_FOLDER, ".claude"),
        settings.config_folder(place),
        *projects,
    ]
    return [os.path.join(base, kind) for base in dict.fromkeys(bases)]


def plugin_roots(place: Place, plugin: Plugin) -> list[str]:
    """A manifest's folders of skills add to the usual one."""
    written = ("skills", *plugin.manifest.strings("skills"))
    return list(dict.fromkeys(place.path(path, plugin.folder) for path in written))


def _packages(place: Place, root: str, depths: tuple[int, ...] = (1,)) -> list[Found]:
    files = [f for f in place.walk(root) if f.name == "SKILL.md" and len(f.steps) in depths]
    return sorted(files, key=lambda found: locale_order(found.folder))


def _markdown(place: Place, root: str) -> Iterator[tuple[str, Found]]:
    for found in place.walk(root):
        if found.name == "SKILL.md" and found.steps:
            yield ":".join(found.steps), found
        elif found.name.endswith(".md"):
            yield ":".join((*found.steps, found.name[:-3])), found


def _denial(place: Place, layers: Sequence[Config], *rules: str) -> Cause | None:
    """Why an entry is not listed, if the settings deny one of these rules."""
    for config in layers:
        for rule in config.strings("permissions", "deny"):
            if rule.removesuffix("(*)") in rules:
                where = f"{place.shown(config.file)}:{config.line_of('permissions', 'deny')}"
                return Cause(f"{where} denies `{rule}`", "Remove that rule.", "skill-hidden")
    return None


def _hidden_by_itself(document: Markdown, where: str) -> Cause | None:
    fields, line = document.fields, document.hiding_line
    if scalar(fields.get("disable-model-invocation")).lower() in ("true", "yes", "on", "1"):
        reason = f"`disable-model-invocation` at {where} keeps it for the user alone"
        return Cause(reason, "Remove that key if the model should pick it.", "skill-hidden", line)
    patterns = [p.strip() for text in strings_of(fields.get("paths")) for p in text.split(",")]
    if set(patterns) - {"**", ""}:
        reason = (
            f"`paths` at {where} keeps it unlisted at the start, until a file "
            f"matching {', '.join(patterns)} is read"
        )
        return Cause(reason, "Remove `paths` if it should always be listed.", "skill-hidden", line)
    return None


class _Gathering:
    def __init__(self, place: Place) -> None:
        self.place, self.layers = place, settings.layers(place)
        self.overrides = merged(self.layers).table("skillOverrides")
        self._denied = _denial(place, self.layers, "Skill")
        self.candidates: list[Candidate] = []
        self._files: set[str] = set()
        self._winners: dict[str, str] = {}

    def add(self, kind: PartKind, name: str, found: Found, plugin: Plugin | None = None) -> None:
        document = self.place.cache.read(read_document, found.path)
        if document is None or found.real in self._files:
            return
        self._files.add(found.real)
        prefix, owner = (f"{plugin.name}:", f"plugin {plugin.name}") if plugin else ("", "")
        account = Entry(
            prefix + name,
            kind,
            found.path,
            cause=document.fault,
            disclosure=document.text,
            owner=owner,
        )
        cause = self._why_not(account, document, plugin)
        if cause:
            self.candidates.append(Candidate(account.left_out(cause)))
            return
        self._winners[account.name] = found.path
        if document.rest_of_line:
            whole = document.text.removesuffix("...") + document.rest_of_line
            account = account._replace(status=Status.CUT, disclosure=whole, shown=document.text)
        if plugin and plugin.is_unsure:
            cause = Cause("its plugin is installed for another project", "Install it here.")
            account = account._replace(status=Status.AT_RISK, cause=cause)
        elif not plugin and self.overrides.get(name) == "name-only":
            account = account._replace(status=Status.NAME_ONLY, cause=self._override(name))
        alias = scalar(document.fields.get("name"))
        has_alias = kind is PartKind.SKILL and alias and alias != name and " " not in alias
        self.candidates.append(Candidate(account, prefix + alias if has_alias else ""))

    def _override(self, name: str) -> Cause:
        config = last_with(self.layers, "skillOverrides", name)
        assert config
        return turned_off(self.place, config, "skillOverrides", name)

    def _why_not(self, account: Entry, document: Markdown, plugin: Plugin | None) -> Cause | None:
        if plugin and plugin.off:
            return plugin.off
        if document.size > MOST_BYTES:
            reason = f"{TITLE} drops a file of over {MOST_BYTES:,} bytes"
            return Cause(reason, "Move the detail into other files of its folder.", "host-drops")
        if document.hiding_line:
            where = f"{self.place.shown(account.file)}:{document.hiding_line}"
            if hidden := _hidden_by_itself(document, where):
                return hidden
        if plugin and account.kind is PartKind.SKILL and not document.is_described:
            return Cause(
                f"{TITLE} drops a plugin's skill that has no description",
                "Give it a `description:`.",
                "host-drops",
            )
        if not plugin and self.overrides.get(account.name) in ("off", "user-invocable-only"):
            return self._override(account.name)
        if account.name in self._winners:
            return hidden_by(self.place, self._winners[account.name])
        folder, _, name = account.file.rpartition(os.sep)
        if name != "SKILL.md" and self.place.cache.holds(folder, "SKILL.md"):
            reason = f"{TITLE} takes a folder with a SKILL.md for one command"
            return Cause(reason, "Move this file out of it.", "host-hides")
        return self._denied


def _plugin_holding(place: Place, found: Found) -> Plugin | None:
    folder = os.path.dirname(found.path)
    for _ in range(4):
        if place.cache.holds(folder, ".claude-plugin") and place.exists(
            os.path.join(folder, settings.MANIFEST)
        ):
            return settings.plugin_at(place, folder)
        folder = os.path.dirname(folder)
    return None


def skills_and_commands(place: Place) -> list[Candidate]:
    """In the order of the listing."""
    gathered, plugins = _Gathering(place), settings.plugins(place)
    is_trusted = settings.project_state(place).get("hasTrustDialogAccepted") is True
    for root in folders(place, "skills"):
        for found in _packages(place, root):
            if found.folder != "synced":
                gathered.add(PartKind.SKILL, found.folder, found)
        if is_trusted or is_within(root, settings.config_folder(place)):
            inner = [f for f in place.folders_in(root) if place.cache.holds(f, ".claude-plugin")]
            plugins += [settings.plugin_at(place, folder) for folder in inner]
    for found in place.loose:
        if found.name == "SKILL.md":
            gathered.add(PartKind.SKILL, found.folder, found, _plugin_holding(place, found))
    commands = [
        command for root in folders(place, "commands") for command in _markdown(place, root)
    ]
    for name, found in sorted(commands, key=lambda command: locale_order(command[0])):
        gathered.add(PartKind.COMMAND, name, found)
    for plugin in plugins:
        for name, found in _plugin_markdown(place, plugin, "commands"):
            gathered.add(PartKind.COMMAND, name, found, plugin)
    for plugin in plugins:
        packages = [
            f for root in plugin_roots(place, plugin) for f in _packages(place, root, (0, 1))
        ]
        for found in packages or _packages(place, plugin.folder, (0,)):
            gathered.add(PartKind.SKILL, found.folder, found, plugin)
    return gathered.candidates


def _plugin_markdown(place: Place, plugin: Plugin, kind: str) -> Iterator[tuple[str, Found]]:
    """A manifest's paths replace the usual folder."""
    for written in plugin.manifest.strings(kind) or (kind,):
        path = place.path(written, plugin.folder)
        if path.endswith(".md"):
            name = os.path.basename(path)
            yield name[:-3], Found(path, os.path.realpath(path), (), name)
        else:
            yield from _markdown(place, path)


def agents(place: Place) -> Iterator[Entry]:
    """Here the project's wins over the user's."""
    managed, user, *projects = folders(place, "agents")
    layers = settings.layers(place)
    files: list[tuple[Found, Plugin | None]] = []
    files += [
        (found, None) for root in (managed, *projects, user) for _, found in _markdown(place, root)
    ]
    for plugin in settings.plugins(place):
        files += [(found, plugin) for _, found in _plugin_markdown(place, plugin, "agents")]
    winners: dict[str, str] = {}
    for found, owner in files:
        document = place.cache.read(read_document, found.path) or Markdown({})
        name, text = (scalar(document.fields.get(key)) for key in ("name", "description"))
        account = Entry(
            name or found.name[:-3],
            PartKind.AGENT,
            found.path,
            disclosure=text.replace("\\n", "\n"),
        )
        if owner:
            account = account._replace(
                name=":".join((owner.name, *found.steps, account.name)),
                owner=f"plugin {owner.name}",
            )
        rules = ("Agent", "Task", f"Agent({account.name})", f"Task({account.name})")
        denied = _denial(place, layers, *rules)
        if owner and owner.off:
            yield account.left_out(owner.off)
        elif denied:
            yield account.left_out(denied)
        elif not owner and not (name and text):
            reason = f"{TITLE} drops an agent that lacks a `name` or a `description`"
            yield account.left_out(Cause(reason, "Give it both.", "host-drops"))
        elif winners.setdefault(account.name, found.path) != found.path:
            yield account.left_out(hidden_by(place, winners[account.name]))
        else:
            tools = ", ".join(strings_of(document.fields.get("tools"))) or "All tools"
            listed = f"- {account.name}: {account.disclosure} (Tools: {tools})\n"
            yield account._replace(shown=account.disclosure, listed=listed)
