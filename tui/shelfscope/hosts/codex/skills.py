"""Which skills Codex lists. Skills that share a name are all listed."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.base.files import line_at
from shelfscope.base.findings import from_os
from shelfscope.base.jsontext import dig, record_of, records_of, strings_of, text_of
from shelfscope.hosts.codex import settings
from shelfscope.hosts.codex.front_matter import read_skill_text
from shelfscope.hosts.codex.settings import TITLE, Plugin
from shelfscope.hosts.common import hidden_by, turned_off
from shelfscope.hosts.environment import FoundFile, HostEnvironment
from shelfscope.hosts.front_matter import load_yaml
from shelfscope.sources.entries import Cause, Entry, PartKind, switched_off
from shelfscope.sources.formats.settings_file import Config, last_with, merged

_DEEPEST = 6
# The order of the listing.
SYSTEM, ADMIN, PROJECT, USER = range(4)


class Root(NamedTuple):
    """A folder of skills, and whose it is."""

    path: str
    scope: int
    plugin: Plugin | None = None


class Located(NamedTuple):
    """A skill, and the root that its path is shown from."""

    entry: Entry
    root: Root


def roots(host_env: HostEnvironment) -> list[Root]:
    """In the order that their aliases are numbered."""
    found = [Root(os.path.join(f, "skills"), PROJECT) for f in settings.project_folders(host_env)]
    found += [
        Root(os.path.join(settings.home(host_env), "skills"), USER),
        Root(host_env.path("~/.agents/skills"), USER),
    ]
    found.append(Root(os.path.join(settings.SYSTEM_FOLDER, "skills"), ADMIN))
    for plugin in settings.plugins(host_env):
        for written in plugin.manifest.strings("skills") or ("skills",):
            found.append(Root(host_env.path(written, plugin.folder), USER, plugin))
    return found + [
        Root(os.path.join(f, ".agents", "skills"), PROJECT) for f in host_env.repository()[::-1]
    ]


def _policy(host_env: HostEnvironment, found: FoundFile) -> Cause | None:
    """`agents/openai.yaml` beside a skill can hide it."""
    if not host_env.cache.holds(found.parent, "agents"):
        return None
    file = os.path.join(found.parent, "agents", "openai.yaml")
    text = host_env.text(file)
    policy = record_of(dig(load_yaml(text).fields, "policy"))
    products = [product.lower() for product in strings_of(policy.get("products"))]
    hides = {
        "allow_implicit_invocation": policy.get("allow_implicit_invocation") is False,
        "products": bool(products) and "codex" not in products,
    }
    for key in filter(hides.__getitem__, hides):
        reason = f"`{key}` at {host_env.shown(file)}:{line_at(text, text.find(key))} hides it"
        return switched_off(reason)
    return None


class _Rules:
    """`[[skills.config]]` counts in the user's files only, and the later rule wins."""

    def __init__(self, host_env: HostEnvironment) -> None:
        self.host_env, self.layers = host_env, settings.layers(host_env)
        self.by_subject: dict[str, tuple[int, Config | None]] = {}
        for config in [*settings.user_layers(host_env), *settings.overrides(host_env)]:
            for rule in records_of(config.get("skills", "config")):
                subject = text_of(rule.get("name")) or os.path.realpath(
                    host_env.path(text_of(rule.get("path")))
                )
                self.by_subject[subject] = (
                    len(self.by_subject),
                    config if rule.get("enabled") is False else None,
                )
        self.all_off = merged(self.layers).get("skills", "include_instructions") is False

    def why_not(self, name: str, found: FoundFile) -> Cause | None:
        path, config = ("skills", "config"), None
        rules = [self.by_subject[key] for key in (name, found.real) if key in self.by_subject]
        if rules:
            config = max(rules, key=lambda rule: rule[0])[1]
        if self.all_off:
            path = ("skills", "include_instructions")
            config = last_with(self.layers, *path)
        return turned_off(self.host_env, config, *path) if config else _policy(self.host_env, found)


def _namespace(
    host_env: HostEnvironment, folder: str, levels: int, known: dict[tuple[str, int], str]
) -> str:
    """A plugin's manifest in a skill's folder, or in one a few `levels` above, names it."""
    if levels and (folder, levels) not in known:
        manifest = settings.manifest_in(host_env, folder)
        if manifest:
            known[folder, levels] = text_of(manifest.get("name")) or os.path.basename(folder)
        else:
            known[folder, levels] = _namespace(host_env, os.path.dirname(folder), levels - 1, known)
    return known.get((folder, levels), "")


def located_skills(host_env: HostEnvironment) -> list[Located]:
    """Every skill that Codex opens, loaded or not."""
    places = [(root, host_env.walk(root.path)) for root in roots(host_env)]
    places.append((Root(host_env.folder, PROJECT), host_env.loose))
    rules, taken, skills = _Rules(host_env), set(), []
    linked: list[Located] = []
    namespaces: dict[tuple[str, int], str] = {}
    for root, files in places:
        for found in files:
            if found.name != "SKILL.md" or found.is_in_dot_folder or len(found.steps) > _DEEPEST:
                continue
            text = host_env.cache.read(read_skill_text, found.path)
            if text is None or found.real in taken:
                continue
            home = found.path if found.is_link else found.real
            name = text.name or from_os(os.path.basename(os.path.dirname(home)))
            if root.plugin:
                plugin = root.plugin.name
            else:
                plugin = _namespace(host_env, found.parent, max(len(found.steps), 3), namespaces)
            entry = Entry(name, PartKind.SKILL, found.path, disclosure=text.description)
            if plugin:
                entry = entry._replace(name=f"{plugin}:{name}", owner=f"plugin {plugin}")
            if found.is_link:
                cause = Cause(
                    f"{TITLE} skips a SKILL.md that is a link",
                    "Link its folder instead.",
                    "host-drops",
                )
                linked.append(Located(entry.left_out(cause), root._replace(path=found.real)))
                continue
            taken.add(found.real)
            why_not = (
                text.dropped
                or (root.plugin and root.plugin.off)
                or rules.why_not(entry.name, found)
            )
            skills.append(Located(entry.left_out(why_not) if why_not else entry, root))
    return skills + [skill for skill in linked if skill.root.path not in taken]


def agents(host_env: HostEnvironment) -> Iterator[Entry]:
    """They are listed inside the definition of the tool that starts one."""
    winners: dict[str, str] = {}
    for folder in reversed(settings.trusted_folders(host_env)):
        for file in host_env.files_in(os.path.join(folder, "agents"), ".toml"):
            config = host_env.config(file)
            name, text = text_of(config.get("name")), text_of(config.get("description")).strip()
            entry = Entry(
                name or os.path.basename(file)[:-5], PartKind.AGENT, file, disclosure=text
            )
            if not (name and text and config.get("developer_instructions")):
                fix = "Give it `name`, `description` and `developer_instructions`."
                yield entry.left_out(
                    Cause(f"{TITLE} drops an agent that lacks a key", fix, "host-drops")
                )
            elif winners.setdefault(name, file) != file:
                yield entry.left_out(hidden_by(host_env, winners[name]))
            else:
                yield entry._replace(shown=text, listed=f"{name}: {{\n{text}\n")
