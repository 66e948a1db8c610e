"""What changed for the model between two contexts of one host."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from shelfscope.analysis.changes.compare import cost_change
from shelfscope.analysis.changes.word_diff import Piece, as_lines, marked, word_diff
from shelfscope.core.text import tokens
from shelfscope.prompts.context import Context
from shelfscope.sources.entries import PartKind, Status
from shelfscope.sources.findings import shown

# What differs between any two starts: ids, dates, times and scratch paths.
_VOLATILE = re.compile(
    r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{32,}\b|shelfscope[-_]\w{8}"
    r"|\b\d{4}-\d\d-\d\d([T ][\d:.]+Z?)?|(?<=Today's date)[^\n]*|(?<=cc_version=)[\w.]+"
)


class StatusMove(NamedTuple):
    """None means absent. `knock_on` says that the entry's own file was not what changed."""

    name: str
    kind: PartKind
    old: Status | None
    new: Status | None
    knock_on: bool

    def __str__(self) -> str:
        return f"{self.name} {self.old or 'absent'} → {self.new or 'absent'}"


@dataclass(frozen=True)
class ContextChange:
    """`parts` has the title and the word diff of each part whose text differs."""

    moves: tuple[StatusMove, ...]
    parts: tuple[tuple[str, tuple[Piece, ...]], ...]
    bytes_before: int
    bytes_after: int

    def __bool__(self) -> bool:
        return bool(self.moves or self.parts)

    def headline(self) -> str:
        """The first thing that changed, and how many more did."""
        changed = [str(move) for move in self.moves] or [title for title, _ in self.parts]
        if not changed:
            return "nothing changed for the model"
        return changed[0] + f" · +{len(changed) - 1:,}" * (len(changed) > 1)

    def sections(self) -> list[tuple[str, tuple[Piece, ...]]]:
        lists = {
            "Cost": [cost_change(self.bytes_before, self.bytes_after)],
            "Statuses": [str(move) for move in self.moves if not move.knock_on],
            "Knock-on effects": [str(move) for move in self.moves if move.knock_on],
        }
        return [*((title, as_lines(texts)) for title, texts in lists.items() if texts), *self.parts]

    def to_json(self) -> dict[str, Any]:
        return {
            "standings": [move._asdict() for move in self.moves],
            "parts": [{"part": title, "diff": marked(pieces)} for title, pieces in self.parts],
            "tokens": {"old": tokens(self.bytes_before), "new": tokens(self.bytes_after)},
        }


class _Side:
    """One context, with its folder taken out of every path and what is volatile masked."""

    def __init__(self, context: Context, folder: str) -> None:
        def where(path: str | None) -> str:
            return shown(path or "", folder)

        self.entries = {(e.kind, e.name, where(e.file)): e for e in context.entries}
        self.texts: dict[str, str] = defaultdict(str)
        for part in context.parts:
            title = f"{part.kind} {part.name}"
            if part.kind is PartKind.INSTRUCTIONS:
                title = where(part.source)
            self.texts[title] += _VOLATILE.sub("‹varies›", part.text.replace(folder, "."))


def moved(context: Context, start: str, new_start: str) -> Context:
    """`context` as it would be if its paths began with `new_start`. Hosts send paths too."""

    def at(path: str) -> str:
        return new_start + path.removeprefix(start) if path.startswith(start) else path

    parts = (
        part._replace(
            source=part.source and at(part.source), text=part.text.replace(start, new_start)
        )
        for part in context.parts
    )
    entries = (entry._replace(file=at(entry.file)) for entry in context.entries)
    return context._replace(parts=tuple(parts), entries=tuple(entries))


def compare_contexts(old: Context, new: Context, folder: str) -> ContextChange:
    """Both are of a host that starts in `folder`."""
    before, after = _Side(old, folder), _Side(new, folder)
    moves = []
    for key in before.entries | after.entries:
        was, now = before.entries.get(key), after.entries.get(key)
        if was and now and was.status is not now.status:
            causes = {was.cause.code, now.cause.code}
            is_knock_on = was.disclosure == now.disclosure and bool(
                causes & {"over-budget", "host-hides"}
            )
            moves.append(StatusMove(now.name, now.kind, was.status, now.status, is_knock_on))
        elif not (was and now):
            moves.append(StatusMove(key[1], key[0], was and was.status, now and now.status, False))
    parts = []
    for title in before.texts | after.texts:
        texts = [side.texts.get(title, "").strip() for side in (before, after)]
        if texts[0] != texts[1]:
            parts.append((title, word_diff(*(text and text + "\n" for text in texts))))
    return ContextChange(tuple(moves), tuple(parts), old.bytes, new.bytes)
