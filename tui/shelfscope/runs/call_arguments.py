"""What a call acts on, as its arguments say: a file, a command or a query."""

from typing import Any

from shelfscope.base.jsontext import pretty, record_of, text_of

_COMMAND_KEYS = ("command", "cmd")
# The arguments that say what a call acts on, best first.
_TARGET_KEYS = (
    *_COMMAND_KEYS, "file_path", "filePath", "pattern", "query", "path", "file", "filename",
    "absolute_path", "url", "skill", "description", "task", "name", "id",
)  # fmt: skip
_PATCH_START = "*** Begin Patch"


def plain_text(value: object) -> str:
    """An argument's value on one line."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = " ".join(value)
    return " ".join((value if isinstance(value, str) else pretty(value, None))[:2000].split())


def target_key(args: Any) -> str | None:
    """The name of the argument that says what the call acts on."""
    return next((key for key in _TARGET_KEYS if record_of(args).get(key)), None)


def is_command(args: Any) -> bool:
    """Whether the call runs a shell command."""
    return target_key(args) in _COMMAND_KEYS


def target_of(args: Any, folder: str | None = None) -> str:
    """The file, command or query, with paths from `folder`. It is empty if there is none."""
    key = target_key(args)
    target = plain_text(args[key]) if key else ""
    if patch := patch_of(args):
        files = [line.partition(": ")[2] for line in patch.split("\n") if " File: " in line[:18]]
        target = " ".join(files)
    return target.replace(f"{folder}/", "") if folder else target


def patch_of(args: Any) -> str:
    """The patch that the call applies, or an empty string."""
    texts = [args, *record_of(args).values()]
    return next((text for text in map(text_of, texts) if text.startswith(_PATCH_START)), "")
