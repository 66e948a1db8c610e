"""Which skills and agents OpenCode lists. It has no budget, and cuts nothing."""

import os
from collections import defaultdict
from collections.abc import Iterator

from shelfscope.base.jsontext import text_of
from shelfscope.hosts.common import hidden_by, once_each, xml_skill
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.front_matter import Yaml
from shelfscope.hosts.opencode import main_agent, settings
from shelfscope.hosts.opencode.front_matter import fields_of, read_skill_text
from shelfscope.hosts.opencode.settings import TITLE
from shelfscope.sources.entries import Cause, Entry, PartKind, Status, switched_off
from shelfscope.sources.formats.settings_file import merged


def roots(host_env: HostEnvironment) -> dict[str, bool]:
    """Each folder of skills, and whether dot folders count in it."""
    others = [".claude", ".agents"]
    if settings.is_on(host_env, "DISABLE_CLAUDE_CODE", "DISABLE_CLAUDE_CODE_SKILLS"):
        others = [".agents"]
    if settings.is_on(host_env, "DISABLE_EXTERNAL_SKILLS"):
        others = []
    borrowed = [
        os.path.join(base, name, "skills")
        for base in (host_env.home, *host_env.upward())
        for name in others
    ]
    own = [
        os.path.join(f, name)
        for f in settings.config_folders(host_env)
        for name in ("skill", "skills")
    ]
    own += map(host_env.path, merged(settings.layers(host_env)).strings("skills", "paths"))
    return dict.fromkeys(own, False) | dict.fromkeys(borrowed, True)


def skills(host_env: HostEnvironment) -> Iterator[Entry]:
    """Its files are read at the same time, so which of two wins a name differs between starts."""
    config = main_agent.config_with_its_rules(host_env)
    files = [
        f
        for root, dots in roots(host_env).items()
        for f in host_env.walk(root)
        if dots or not f.is_in_dot_folder
    ]
    packages = once_each(found for found in (*files, *host_env.loose) if found.name == "SKILL.md")
    texts = [(found, host_env.cache.read(read_skill_text, found.path)) for found in packages]
    holders = defaultdict(list)
    for found, text in texts:
        if text and text.name:
            holders[text.name].append(found.path)
    has_rules = any(config.get(key) for key in ("tools", "permission", "agent"))
    for found, text in texts:
        if text is None:
            continue
        entry = Entry(
            text.name or found.folder, PartKind.SKILL, found.path, disclosure=text.description
        )
        if text.dropped:
            yield entry.left_out(text.dropped)
        elif has_rules and settings.is_denied(config, "skill", text.name):
            reason = "a rule under `permission` or `tools` in its configuration denies it"
            yield entry.left_out(switched_off(reason))
        elif len(holders[text.name]) > 1:
            other = next(path for path in holders[text.name] if path != found.path)
            reason = (
                f"{host_env.shown(other)} has the same name, "
                f"and {TITLE} picks one of them by chance"
            )
            entry = xml_skill(entry, found.path)
            yield entry._replace(
                status=Status.AT_RISK,
                cause=Cause(reason, "Rename or remove one.", "host-hides"),
                listed=entry.listed * (found.path == holders[text.name][0]),
            )
        else:
            yield xml_skill(entry, found.path)


def agents(host_env: HostEnvironment) -> Iterator[Entry]:
    """They are listed inside the definition of the tool that starts one."""
    config, its_own = main_agent.config_with_its_rules(host_env), main_agent.files(host_env)
    folders = [
        os.path.join(f, name)
        for f in settings.config_folders(host_env)
        for name in ("agent", "agents")
    ]
    winners: dict[str, str] = {}
    for found in [
        f for folder in folders[::-1] for f in host_env.walk(folder) if f.name.endswith(".md")
    ]:
        if found.path in its_own:
            # It is the prompt itself, and no entry of a list.
            continue
        fields = (fields_of(host_env.text(found.path)) or Yaml({})).fields or {}
        name = text_of(fields.get("name")) or "/".join((*found.steps, found.name[:-3]))
        entry = Entry(
            name, PartKind.AGENT, found.path, disclosure=text_of(fields.get("description"))
        )
        if fields.get("disable") or settings.is_denied(config, "task", name):
            yield entry.left_out(switched_off("`disable` or a permission turns it off", code=""))
        elif fields.get("mode") == "primary":
            yield entry.left_out(Cause("it is a primary agent", "Make it `mode: subagent`."))
        elif winners.setdefault(name, found.path) != found.path:
            yield entry.left_out(hidden_by(host_env, winners[name]))
        else:
            yield entry._replace(shown=entry.disclosure, listed=f"- {name}: {entry.disclosure}\n")
