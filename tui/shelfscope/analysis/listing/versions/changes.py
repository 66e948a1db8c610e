"""Finds the lines in which one version of a prompt differs from another."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, get_close_matches
from itertools import chain, groupby, zip_longest
from operator import attrgetter
from typing import NamedTuple

from shelfscope.analysis.listing.versions.wording import FileWording, Wording
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip, count
from shelfscope.prompts.edits.nodes import PieceKind
from shelfscope.prompts.edits.remembered import squashed

_LONGEST_QUOTE = 100
# So many characters are quoted before the first that differs, in a line that is too long.
_LEAD = 30
_MOST_NAMED = 3
_LEAST_ALIKE = 0.4
# A recording keeps no text that was not sent.
_NOT_SENT = "(not sent yet)"


class _Line(NamedTuple):
    """A line, with an ellipsis for each value. `pieces` are those of `Wording.identity`."""

    place: str
    text: str
    pieces: frozenset[str]


class Change(NamedTuple):
    """One line's change. `old` is empty if it was added, and `new` if it was removed."""

    # Such as "rules.j2:7". It is empty if no file is known to hold the line.
    place: str
    old: str
    new: str

    def __str__(self) -> str:
        old, new = Redactor()(self.old), Redactor()(self.new)
        if max(len(old), len(new)) > _LONGEST_QUOTE:
            pairs = enumerate(zip(old, new, strict=False))
            start = next((n for n, (a, b) in pairs if a != b), min(len(old), len(new))) - _LEAD
            if start > 0:
                old, new = f"…{old[start:]}", f"…{new[start:]}"
        old, new = clip(old, _LONGEST_QUOTE), clip(new, _LONGEST_QUOTE)
        if old and new:
            return f'{self.place} "{old}" → "{new}"'.lstrip()
        return f'{self.place} {"added" if new else "removed"} "{old or new}"'.lstrip()


def changes_between(old: Wording, new: Wording) -> list[Change]:
    """The lines that differ, file by file. A line that only moved is not among them."""
    differing = old.identity ^ new.identity
    changes: list[Change] = []
    for name in sorted(old.files.keys() | new.files.keys()):
        before, after = _lines(old.files.get(name)), _lines(new.files.get(name))
        changes += _changed_lines(before, after, differing)
    before = [_Line("", text, frozenset([key])) for key, text in old.loose.items()]
    after = [_Line("", text, frozenset([key])) for key, text in new.loose.items()]
    for change in _changed_lines(before, after, differing):
        whole = change
        if not change.new:
            place, text = _counterpart(change.old, new, old)
            whole = Change(place, change.old, text)
        elif not change.old:
            place, text = _counterpart(change.new, old, new)
            whole = Change(place, text, change.new)
        halves = whole._replace(old=""), whole._replace(new="")
        changes = [*(other for other in changes if other not in halves), whole]
    return changes


def _counterpart(text: str, within: Wording, other: Wording) -> tuple[str, str]:
    """The place and text of the file's line that is most like `text`, and that only `within` sent.

    Both are empty if there is none. It pairs today's line with one that no file holds any more.
    """
    places = {
        line.text: line.place
        for file in within.files.values()
        for line in _lines(file)
        if squashed(line.text) in within.sent and squashed(line.text) not in other.sent
    }
    found = get_close_matches(text, places, 1, _LEAST_ALIKE)
    return (places[found[0]], found[0]) if found else ("", "")


def _lines(file: FileWording | None) -> list[_Line]:
    if file is None:
        return []
    lines = []
    # Two literals on one line of code, such as two descriptions, are two lines of the prompt.
    by_line = (groupby(literal.pieces, attrgetter("line")) for literal in file.version.literals())
    for number, group in chain.from_iterable(by_line):
        pieces = list(group)
        words = [file.texts.get(p.key, "{…}" if p.kind in "pv" else "") for p in pieces]
        own = {p.key: file.texts[p.key] for p in pieces if p.key in file.texts}
        identity = Wording({"": file._replace(texts=own)}, {}).identity
        is_unsent = any(
            p.kind is PieceKind.TEXT and p.text is None and p.key not in file.differing
            for p in pieces
        )
        if own or is_unsent:
            text = " ".join("".join(words).split()) if own else _NOT_SENT
            lines.append(_Line(f"{file.version.file}:{number}", text, identity))
    return lines


def _changed_lines(
    before: Sequence[_Line], after: Sequence[_Line], differing: frozenset[str]
) -> Iterator[Change]:
    matcher = SequenceMatcher(
        None, [line.pieces for line in before], [line.pieces for line in after], autojunk=False
    )
    on_both_sides = {line.pieces for line in before} & {line.pieces for line in after}
    moved = on_both_sides - {frozenset[str]()}
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            continue
        gone = [line for line in before[start:end] if line.pieces not in moved]
        come = [line for line in after[new_start:new_end] if line.pieces not in moved]
        nothing = _Line("", "", frozenset())
        for old, new in zip_longest(gone, come, fillvalue=nothing):
            if (old.pieces | new.pieces) & differing:
                yield Change(new.place or old.place, old.text, new.text)


def changes_text(changes: Sequence[Change]) -> str:
    """The first few changes, one on each line, and how many more there are."""
    texts = [str(change) for change in changes[:_MOST_NAMED]]
    if len(changes) > _MOST_NAMED:
        texts.append(f"and {count(len(changes) - _MOST_NAMED, 'more line')}")
    return "\n".join(texts)


def subject_of(changes: Sequence[Change]) -> str:
    """What a sentence says has changed, such as "rules.j2:7"."""
    if not changes or not changes[0].place:
        return "the prompt"
    others = len(changes) - 1
    return changes[0].place + (f" and {count(others, 'other line')}" if others else "")
