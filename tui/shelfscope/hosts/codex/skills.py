"""Which skills Codex lists. Skills that share a name are all listed."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.core.jsontext import dig, record_of, records_of, strings_of, text_of
from shelfscope.hosts.codex import settings
from shelfscope.hosts.codex.front_matter import read_skill_text
from shelfscope.hosts.codex.settings import TITLE, Plugin
from shelfscope.hosts.common import hidden_by, turned_off
from shelfscope.hosts.environment import Found, Place
from shelfscope.hosts.front_matter import load_yaml
from shelfscope.sources.entries import Cause, Entry, PartKind
from shelfscope.sources.files import line_at
from shelfscope.sources.findings import from_os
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

    account: Entry
    root: Root


def roots(place: Place) -> list[Root]:
    """In the order that their aliases are numbered."""
    found = [Root(os.path.join(f, "skills"), PROJECT) for f in settings.project_folders(place)]
    found += [
        Root(os.path.join(settings.home(place), "skills"), USER),
        Root(place.path("~/.agents/skills"), USER),
    ]
    found.append(Root(os.path.join(settings.SYSTEM_FOLDER, "skills"), ADMIN))
    for plugin in settings.plugins(place):
        for written in plugin.manifest.strings("skills") or ("skills",):
            found.append(Root(place.path(written, plugin.folder), USER, plugin))
    return found + [
        Root(os.path.join(f, ".agents", "skills"), PROJECT) for f in place.repository()[::-1]
    ]


def _policy(place: Place, found: Found) -> Cause | None:
    """`agents/openai.yaml` beside a skill can hide it."""
    if not place.cache.holds(found.parent, "agents"):
        return None
    file = os.path.join(found.parent, "agents", "openai.yaml")
    text = place.text(file)
    policy = record_of(dig(load_yaml(text).fields, "policy"))
    products = [product.lower() for product in strings_of(policy.get("products"))]
    hides = {
        "allow_implicit_invocation": policy.get("allow_implicit_invocation") is False,
        "products": bool(products) and "codex" not in products,
    }
    for key in filter(hides.__getitem__, hides):
        reason = f"`{key}` at {place.shown(file)}:{line_at(text, text.find(key))} hides it"
        return Cause(reason, "Remove that key if the model should pick it.", "skill-hidden")
    return None


class _Rules:
    """`[[skills.config]]` counts in the user's files only, and the later rule wins."""

    def __init__(self, place: Place) -> None:
        self.place, self.layers = place, settings.layers(place)
        self.by_subject: dict[str, tuple[int, Config | None]] = {}
        for config in [*settings.user_layers(place), *settings.overrides(place)]:
            for rule in records_of(config.get("skills", "config")):
                subject = text_of(rule.get("name")) or os.path.realpath(
                    place.path(text_of(rule.get("path")))
                )
                self.by_subject[subject] = (
                    len(self.by_subject),
                    config if rule.get("enabled") is False else None,
                )
        self.all_off = merged(self.layers).get("skills", "include_instructions") is False

    def why_not(self, name: str, found: Found) -> Cause | None:
        path, config = ("skills", "config"), None
        rules = [self.by_subject[key] for key in (name, found.real) if key in self.by_subject]
        if rules:
            config = max(rules, key=lambda rule: rule[0])[1]
        if self.all_off:
            path = ("skills", "include_instructions")
            config = last_with(self.layers, *path)
        return turned_off(self.place, config, *path) if config else _policy(self.place, found)


def _namespace(place: Place, folder: str, levels: int, known: dict[tuple[str, int], str]) -> str:
    """A plugin's manifest in a skill's folder, or in one a few `levels` above, names it."""
    if levels and (folder, levels) not in known:
        manifest = settings.manifest_in(place, folder)
        if manifest:
            known[folder, levels] = text_of(manifest.get("name")) or os.path.basename(folder)
        else:
            known[folder, levels] = _namespace(place, os.path.dirname(folder), levels - 1, known)
    return known.get((folder, levels), "")


def located_skills(place: Place) -> list[Located]:
    """Every skill that Codex opens, loaded or not."""
    places = [(root, place.walk(root.path)) for root in roots(place)]
    places.append((Root(place.folder, PROJECT), place.loose))
    rules, taken, skills = _Rules(place), set(), []
    linked: list[Located] = []
    namespaces: dict[tuple[str, int], str] = {}
    for root, files in places:
        for found in files:
            if found.name != "SKILL.md" or found.is_in_dot_folder or len(found.steps) > _DEEPEST:
                continue
            text = place.cache.read(read_skill_text, found.path)
            if text is None or found.real in taken:
                continue
            home = found.path if found.is_link else found.real
            name = text.name or from_os(os.path.basename(os.path.dirname(home)))
            if root.plugin:
                plugin = root.plugin.name
            else:
                plugin = _namespace(place, found.parent, max(len(found.steps), 3), namespaces)
            account = Entry(name, PartKind.SKILL, found.path, disclosure=text.description)
            if plugin:
                account = account._replace(name=f"{plugin}:{name}", owner=f"plugin {plugin}")
            if found.is_link:
                cause = Cause(
                    f"{TITLE} passes over a SKILL.md that is a link",
                    "Link its folder instead.",
                    "host-drops",
                )
                linked.append(Located(account.left_out(cause), root._replace(path=found.real)))
                continue
            taken.add(found.real)
            why_not = (
                text.dropped
                or (root.plugin and root.plugin.off)
                or rules.why_not(account.name, found)
            )
            skills.append(Located(account.left_out(why_not) if why_not else account, root))
    return skills + [skill for skill in linked if skill.root.path not in taken]


def agents(place: Place) -> Iterator[Entry]:
    """They are listed inside the definition of the tool that starts one."""
    winners: dict[str, str] = {}
    for folder in reversed(settings.trusted_folders(place)):
        for file in place.files_in(os.path.join(folder, "agents"), ".toml"):
            config = place.config(file)
            name, text = text_of(config.get("name")), text_of(config.get("description")).strip()
            account = Entry(
                name or os.path.basename(file)[:-5], PartKind.AGENT, file, disclosure=text
            )
            if not (name and text and config.get("developer_instructions")):
                fix = "Give it `name`, `description` and `developer_instructions`."
                yield account.left_out(
                    Cause(f"{TITLE} drops an agent that lacks a key", fix, "host-drops")
                )
            elif winners.setdefault(name, file) != file:
                yield account.left_out(hidden_by(place, winners[name]))
            else:
                yield account._replace(shown=text, listed=f"{name}: {{\n{text}\n")
