"""Which skills and agents OpenCode lists. It has no budget, and cuts nothing."""

import os
from collections import defaultdict
from collections.abc import Iterator

from shelfscope.core.jsontext import text_of
from shelfscope.hosts.common import hidden_by, once_each, xml_skill
from shelfscope.hosts.environment import Place
from shelfscope.hosts.front_matter import Yaml
from shelfscope.hosts.opencode import main_agent, settings
from shelfscope.hosts.opencode.front_matter import fields_of, read_skill_text
from shelfscope.hosts.opencode.settings import TITLE
from shelfscope.sources.entries import Cause, Entry, PartKind, Status
from shelfscope.sources.formats.settings_file import merged


def roots(place: Place) -> dict[str, bool]:
    """Each folder of skills, and whether dot folders count in it."""
    others = [".claude", ".agents"]
    if settings.is_on(place, "DISABLE_CLAUDE_CODE", "DISABLE_CLAUDE_CODE_SKILLS"):
        others = [".agents"]
    if settings.is_on(place, "DISABLE_EXTERNAL_SKILLS"):
        others = []
    borrowed = [
        os.path.join(base, name, "skills")
        for base in (place.home, *place.upward())
        for name in others
    ]
    own = [
        os.path.join(f, name)
        for f in settings.config_folders(place)
        for name in ("skill", "skills")
    ]
    own += map(place.path, merged(settings.layers(place)).strings("skills", "paths"))
    return dict.fromkeys(own, False) | dict.fromkeys(borrowed, True)


def skills(place: Place) -> Iterator[Entry]:
    """Its files are read at the same time, so which of two wins a name differs between starts."""
    config = main_agent.config_with_its_rules(place)
    files = [
        f
        for root, dots in roots(place).items()
        for f in place.walk(root)
        if dots or not f.is_in_dot_folder
    ]
    packages = once_each(found for found in (*files, *place.loose) if found.name == "SKILL.md")
    texts = [(found, place.cache.read(read_skill_text, found.path)) for found in packages]
    holders = defaultdict(list)
    for found, text in texts:
        if text and text.name:
            holders[text.name].append(found.path)
    has_rules = any(config.get(key) for key in ("tools", "permission", "agent"))
    for found, text in texts:
        if text is None:
            continue
        account = Entry(
            text.name or found.folder, PartKind.SKILL, found.path, disclosure=text.description
        )
        if text.dropped:
            yield account.left_out(text.dropped)
        elif has_rules and settings.is_denied(config, "skill", text.name):
            reason = "a rule under `permission` or `tools` in its configuration denies it"
            yield account.left_out(Cause(reason, "Change that rule.", "skill-hidden"))
        elif len(holders[text.name]) > 1:
            other = next(path for path in holders[text.name] if path != found.path)
            reason = (
                f"{place.shown(other)} has the same name, and {TITLE} picks one of them by chance"
            )
            account = xml_skill(account, found.path)
            yield account._replace(
                status=Status.AT_RISK,
                cause=Cause(reason, "Rename or remove one.", "host-hides"),
                listed=account.listed * (found.path == holders[text.name][0]),
            )
        else:
            yield xml_skill(account, found.path)


def agents(place: Place) -> Iterator[Entry]:
    """They are listed inside the definition of the tool that starts one."""
    config, its_own = main_agent.config_with_its_rules(place), main_agent.files(place)
    folders = [
        os.path.join(f, name)
        for f in settings.config_folders(place)
        for name in ("agent", "agents")
    ]
    winners: dict[str, str] = {}
    for found in [
        f for folder in folders[::-1] for f in place.walk(folder) if f.name.endswith(".md")
    ]:
        if found.path in its_own:
            # It is the prompt itself, and no entry of a list.
            continue
        fields = (fields_of(place.text(found.path)) or Yaml({})).fields or {}
        name = text_of(fields.get("name")) or "/".join((*found.steps, found.name[:-3]))
        account = Entry(
            name, PartKind.AGENT, found.path, disclosure=text_of(fields.get("description"))
        )
        if (
            fields.get("mode") == "primary"
            or fields.get("disable")
            or settings.is_denied(config, "task", name)
        ):
            yield account.left_out(
                Cause("it is a primary agent, or is turned off", "Make it `mode: subagent`.")
            )
        elif winners.setdefault(name, found.path) != found.path:
            yield account.left_out(hidden_by(place, winners[name]))
        else:
            yield account._replace(
                shown=account.disclosure, listed=f"- {name}: {account.disclosure}\n"
            )
