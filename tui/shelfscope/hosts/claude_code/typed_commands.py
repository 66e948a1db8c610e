"""Tells a skill that the user ran by name from one of Claude Code's own slash commands."""

import re

_COMMAND = re.compile(r"<command-name>/?(.*?)</command-name>")
_SEARCHED_CHARACTERS = 2000
_BUILT_IN = frozenset({
    "add-dir", "agents", "bug", "clear", "compact", "config", "context", "copy", "cost", "diff",
    "doctor", "effort", "exit", "export", "fast", "feedback", "fork", "help", "hooks", "ide",
    "login", "logout", "mcp", "memory", "model", "output-style", "permissions", "plan", "plugin",
    "release-notes", "rename", "resume", "rewind", "sandbox", "skills", "stats", "status", "tasks",
    "terminal-setup", "theme", "todos", "upgrade", "usage", "vim",
})  # fmt: skip


def skills_typed(text: str) -> list[str]:
    """The skills and commands of the user's that a message runs.

    A skill may take the name of a built-in command. The host then writes the tags in another
    order: a skill's message starts with `<command-message>`, and a built-in's with its name.
    """
    names = _COMMAND.findall(text, 0, _SEARCHED_CHARACTERS)
    if text.lstrip().startswith("<command-message>"):
        return names
    return [name for name in names if name not in _BUILT_IN]
