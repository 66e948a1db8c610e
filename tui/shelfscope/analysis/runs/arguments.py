"""A call's arguments as a reader wants them: its target first, and an edit as a diff."""

from typing import Any

from shelfscope.analysis.changes.word_diff import Piece, word_diff
from shelfscope.base.jsontext import record_of, records_of
from shelfscope.base.text import clip, split_lines
from shelfscope.runs.call_arguments import is_command, patch_of, plain_text, target_key, target_of

_EDIT_KEYS = (
    ("old_string", "new_string"), ("oldString", "newString"), ("old_str", "new_str"),
    ("oldText", "newText"), ("old_text", "new_text"), ("old", "new"),
)  # fmt: skip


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
    for line in split_lines(patch_of(args) + "\n")[1:]:
        if line[0] in "-+":
            pieces.append(("old" if line[0] == "-" else "new", line[1:]))
        elif line.strip() and not line.startswith("*** End"):
            pieces.append(("same", line.removeprefix(" ")))
    return tuple(pieces)


def arguments_text(args: Any, folder: str | None = None) -> str:
    """One line, such as `src  limit=20`. An edit shows its first changed line."""
    target, key = target_of(args, folder), target_key(args)
    if patch_of(args):
        return target
    for old, new in _replacements(args):
        before, after = old.split("\n"), new.split("\n")
        gone = next((line for line in before if line not in after), "")
        added = next((line for line in after if line not in before), "")
        sides = (
            f"{sign} {clip(plain_text(line), 60)}"
            for sign, line in (("−", gone), ("+", added))
            if line
        )
        return "  ".join([target, *sides])
    if not isinstance(args, dict):
        return plain_text(args or "")
    # A host's shell tool also takes a description of the command, for its own screen.
    hidden = (key, "description") if is_command(args) else (key,)
    others = [f"{name}={clip(plain_text(v), 60)}" for name, v in args.items() if name not in hidden]
    return "  ".join(filter(None, [target, *others[:8]]))
