"""A call's arguments as a reader wants them: its target first, and an edit as a diff."""

from typing import Any

from shelfscope.analysis.changes.word_diff import Piece, word_diff
from shelfscope.base.jsontext import pretty, record_of, records_of, text_of
from shelfscope.base.text import clip, split_lines

_COMMAND_KEYS = ("command", "cmd")
# The arguments that say what a call acts on, best first.
_TARGET_KEYS = (
    *_COMMAND_KEYS, "file_path", "filePath", "pattern", "query", "path", "file", "filename",
    "absolute_path", "url", "skill", "description", "task", "name", "id",
)  # fmt: skip
_EDIT_KEYS = (
    ("old_string", "new_string"), ("oldString", "newString"), ("old_str", "new_str"),
    ("oldText", "newText"), ("old_text", "new_text"), ("old", "new"),
)  # fmt: skip
_PATCH_START = "*** Begin Patch"


def _plain(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = " ".join(value)
    return " ".join((value if isinstance(value, str) else pretty(value, None))[:2000].split())


def _target_key(args: Any) -> str | None:
    return next((key for key in _TARGET_KEYS if record_of(args).get(key)), None)


def is_command(args: Any) -> bool:
    """Whether the call runs a shell command."""
    return _target_key(args) in _COMMAND_KEYS


def target_of(args: Any, folder: str | None = None) -> str:
    """The file, command or query, with paths from `folder`. It is empty if there is none."""
    key = _target_key(args)
    target = _plain(args[key]) if key else ""
    if patch := _patch(args):
        files = [line.partition(": ")[2] for line in patch.split("\n") if " File: " in line[:18]]
        target = " ".join(files)
    return target.replace(f"{folder}/", "") if folder else target


def _patch(args: Any) -> str:
    texts = [args, *record_of(args).values()]
    return next((text for text in map(text_of, texts) if text.startswith(_PATCH_START)), "")


def _replacements(args: Any) -> list[tuple[str, str]]:
    return [
        (edit[old], edit[new])
        for edit in (record_of(args), *records_of(record_of(args).get("edits")))
        for old, new in _EDIT_KEYS
        if isinstance(edit.get(old), str) and isinstance(edit.get(new), str)
    ]


def edit_of(args: Any) -> tuple[Piece, ...]:
    """The diff that the call makes, or nothing if it is not an edit."""
    pieces: list[Piece] = []
    for old, new in _replacements(args):
        pieces += word_diff(
            *(text.removesuffix("\n") + "\n" if text else "" for text in (old, new))
        )
    for line in split_lines(_patch(args) + "\n")[1:]:
        if line[0] in "-+":
            pieces.append(("old" if line[0] == "-" else "new", line[1:]))
        elif line.strip() and not line.startswith("*** End"):
            pieces.append(("same", line.removeprefix(" ")))
    return tuple(pieces)


def arguments_text(args: Any, folder: str | None = None) -> str:
    """One line, such as `src  limit=20`. An edit shows its first changed line."""
    target, key = target_of(args, folder), _target_key(args)
    if _patch(args):
        return target
    for old, new in _replacements(args):
        before, after = old.split("\n"), new.split("\n")
        gone = next((line for line in before if line not in after), "")
        added = next((line for line in after if line not in before), "")
        sides = (
            f"{sign} {clip(_plain(line), 60)}" for sign, line in (("−", gone), ("+", added)) if line
        )
        return "  ".join([target, *sides])
    if not isinstance(args, dict):
        return _plain(args or "")
    # A host's shell tool also takes a description of the command, for its own screen.
    hidden = (key, "description") if is_command(args) else (key,)
    others = [f"{name}={clip(_plain(v), 60)}" for name, v in args.items() if name not in hidden]
    return "  ".join(filter(None, [target, *others[:8]]))
