"""Which skills and agents Gemini CLI lists. It has no budget, and cuts nothing."""

import os
import re
from collections.abc import Iterator

from shelfscope.base.jsontext import strings_of, text_of
from shelfscope.hosts.common import hidden_by, turned_off, xml_skill
from shelfscope.hosts.environment import FoundFile, HostEnvironment
from shelfscope.hosts.front_matter import line_of_key, load_yaml
from shelfscope.hosts.gemini_cli import settings
from shelfscope.hosts.gemini_cli.front_matter import FENCES, read_skill_text
from shelfscope.hosts.gemini_cli.settings import TITLE, Extension
from shelfscope.prompts.context import Part
from shelfscope.sources.entries import Cause, Entry, PartKind, Status, switched_off
from shelfscope.sources.formats.settings_file import last_with, merged

_AGENT_KEYS = {
    "name",
    "description",
    "kind",
    "display_name",
    "tools",
    "mcp_servers",
    "model",
    "temperature",
    "max_turns",
    "timeout_mins",
}

# The names that an agent's `tools` may have.
_TOOL = re.compile(
    r"\*|mcp_\*|mcp_[^_\s]+_\S+|discovered_tool_.*|glob|replace|grep_search|search_file_content"
    r"|read_(many_files|file|mcp_resource)|write_(file|todos)|list_(directory|mcp_resources)"
    r"|run_shell_command|google_web_search|web_fetch|activate_skill|ask_user|get_internal_docs"
    r"|(enter|exit)_plan_mode|update_topic|complete_task|invoke_agent"
    r"|tracker_((create|update|get)_task|list_tasks|add_dependency|visualize)"
)


def roots(host_env: HostEnvironment) -> dict[str, Extension | None]:
    """Strongest first. Only the folder itself counts as the project, not those above it."""
    bases = (host_env.folder, settings.user_home(host_env))
    own = [os.path.join(base, name, "skills") for base in bases for name in (".agents", ".gemini")]
    extensions = list(settings.extensions(host_env))[::-1]
    return {**dict.fromkeys(own), **{os.path.join(e.folder, "skills"): e for e in extensions}}


def _is_opened(found: FoundFile) -> bool:
    is_passed_over = found.is_in_dot_folder or "node_modules" in found.steps
    return found.name == "SKILL.md" and len(found.steps) <= 1 and not is_passed_over


def skills(host_env: HostEnvironment) -> Iterator[Entry]:
    """Within one root, the first folder wins a name."""
    layers = settings.layers(host_env)
    disabled = {
        name.lower(): config for config in layers for name in config.strings("skills", "disabled")
    }
    switch = last_with(layers, "skills", "enabled")
    places = [(extension, host_env.walk(root)) for root, extension in roots(host_env).items()]
    winners: dict[str, str] = {}
    taken = set()
    for extension, files in [(None, host_env.loose), *places]:
        for found in sorted(filter(_is_opened, files), key=lambda found: not found.steps):
            text = host_env.cache.read(read_skill_text, found.path)
            if text is None or found.real in taken:
                continue
            taken.add(found.real)
            entry = Entry(
                text.name or found.folder, PartKind.SKILL, found.path, disclosure=text.description
            )
            cause = text.dropped
            if extension:
                filled = entry.disclosure.replace("${extensionPath}", extension.folder)
                entry = entry._replace(owner=f"extension {extension.name}", disclosure=filled)
                cause = cause or extension.off
            if cause:
                yield entry.left_out(cause)
            elif switch and switch.get("skills", "enabled") is False:
                yield entry.left_out(turned_off(host_env, switch, "skills", "enabled"))
            elif text.name.lower() in disabled:
                yield entry.left_out(
                    turned_off(host_env, disabled[text.name.lower()], "skills", "disabled")
                )
            elif winners.setdefault(text.name, found.path) != found.path:
                yield entry.left_out(hidden_by(host_env, winners[text.name]))
            else:
                yield xml_skill(entry, found.path)


def under_a_replaced_prompt(host_env: HostEnvironment, prompt: Part, entry: Entry) -> Entry:
    """Such a prompt lists skills and agents only where it has their placeholders."""
    is_skill = entry.kind is PartKind.SKILL
    placeholder = "${AgentSkills}" if is_skill else "${SubAgents}"
    if entry.status is Status.LEFT_OUT or placeholder in prompt.text:
        return entry
    cause = Cause(
        f"GEMINI_SYSTEM_MD puts {host_env.shown(prompt.source or '')} in place of the prompt, "
        f"and it has no {placeholder}",
        f"Add {placeholder} to that file.",
        "host-drops",
    )
    # A skill's name is still among the choices of the tool that opens one.
    status, listed = (Status.NAME_ONLY, entry.name) if is_skill else (Status.LEFT_OUT, "")
    return entry._replace(status=status, cause=cause, shown=None, listed=listed)


def _acknowledged_as(text: str) -> str:
    import hashlib

    return hashlib.sha256(text.encode()).hexdigest()


def agents(host_env: HostEnvironment) -> Iterator[Entry]:
    """A project's agent is listed only once the user has acknowledged its text."""
    project, config = host_env.path(".gemini"), merged(settings.layers(host_env))
    known = host_env.config(settings.home(host_env), "acknowledgments", "agents.json").table(
        host_env.known_as(host_env.folder)
    )
    folders = [
        project,
        settings.home(host_env),
        *(e.folder for e in settings.extensions(host_env) if not e.off),
    ]
    winners: dict[str, str] = {}
    for folder in dict.fromkeys(folders):
        for file in host_env.files_in(os.path.join(folder, "agents"), ".md"):
            text = host_env.text(file)
            fenced = FENCES.match(text)
            fields = (fenced and load_yaml(fenced[1] + "\n").fields) or {}
            name, about = text_of(fields.get("name")), text_of(fields.get("description"))
            entry = Entry(
                name or os.path.basename(file)[:-3], PartKind.AGENT, file, disclosure=about
            )
            is_new = folder == project != settings.home(host_env) and known.get(
                name
            ) != _acknowledged_as(text)
            if strange := sorted(fields.keys() - _AGENT_KEYS):
                reason = f"{TITLE} drops an agent with an unknown key: `{'`, `'.join(strange)}`"
                fix = f"Use only these keys: {', '.join(sorted(_AGENT_KEYS))}."
                yield entry.left_out(
                    Cause(reason, fix, "host-drops", line_of_key(text, strange[0]))
                )
            elif not re.fullmatch("[a-z0-9_-]+", name) or not about:
                fix = "Give it a lower-case `name` and a `description`."
                yield entry.left_out(
                    Cause(f"{TITLE} drops an agent with front matter like this", fix, "host-drops")
                )
            elif unknown := [t for t in strings_of(fields.get("tools")) if not _TOOL.fullmatch(t)]:
                reason = f"{TITLE} drops an agent with unknown tools: `{'`, `'.join(unknown)}`"
                fix = (
                    "Use its own names, such as `grep_search`, `read_file` or `run_shell_command`."
                )
                yield entry.left_out(Cause(reason, fix, "host-drops", line_of_key(text, "tools")))
            elif is_new:
                yield entry.left_out(
                    Cause("it has not been acknowledged yet", f"Start {TITLE} here, and accept it.")
                )
            elif False in (
                config.get("agents", "overrides", name, "enabled"),
                config.get("experimental", "enableAgents"),
            ):
                yield entry.left_out(switched_off("settings.json turns it off", code=""))
            elif winners.setdefault(name, file) != file:
                yield entry.left_out(hidden_by(host_env, winners[name]))
            else:
                listed = (
                    f"  <subagent>\n    <name>{name}</name>\n    "
                    f"<description>{about}</description>\n  </subagent>\n"
                )
                yield entry._replace(shown=about, listed=listed)
