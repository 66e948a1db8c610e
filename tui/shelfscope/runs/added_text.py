"""Names the text that a host adds to the user's messages, such as a file of instructions."""

import os
import re

from shelfscope.base.text import clip

_ADDED = re.compile(
    r"\s*<(system-reminder|local-command-\w+|\w+_context|ide_\w+|user_instructions)>(.*?)</\1>\s*",
    re.DOTALL,
)
_CODEX_INSTRUCTIONS = "# AGENTS.md instructions"
_FILE = re.compile(r"^Contents of (.+) \([^()\n]*\):$", re.MULTILINE)
_HOOK = re.compile(r"^(\w+)(?::\w+)? hook (?:success|additional context)", re.MULTILINE)
_NAMES_BY_HEADING = {
    "The following skills are available": "the list of skills",
    "Available agent types": "the list of agents",
    "The following deferred tools": "the list of deferred tools",
    "# MCP Server Instructions": "the MCP servers' instructions",
}


def name_of_added_text(text: str) -> str:
    """What a host's text holds, such as "CLAUDE.md". Empty if the user wrote any of `text`."""
    if text.startswith(_CODEX_INSTRUCTIONS):
        return "AGENTS.md"
    names: list[str] = []
    end = 0
    while found := _ADDED.match(text, end):
        names += _names(found[1], found[2])
        end = found.end()
    return ", ".join(dict.fromkeys(names)) if end == len(text) else ""


def _names(tag: str, inner: str) -> list[str]:
    """The known things inside a tag. Any other text is named by its tag and its first words."""
    names = [os.path.basename(path) for path in _FILE.findall(inner)]
    names += [f"the {event} hook" for event in _HOOK.findall(inner)]
    names += [name for heading, name in _NAMES_BY_HEADING.items() if heading in inner]
    words = " ".join(re.sub(r"</?[\w-]+>|\x1b\[[0-9;]*m|#", " ", inner[:400]).split())
    label = re.sub("[-_]", " ", tag)
    return names or [f"{label}: {clip(words, 80)}" if words else label]
