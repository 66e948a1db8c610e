"""A word-by-word diff of two texts."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Literal, NamedTuple, TypeAlias

from shelfscope.base.sequences import shared_length
from shelfscope.base.text import split_lines

_Side: TypeAlias = Literal["same", "old", "new"]
Piece: TypeAlias = tuple[_Side, str]
_OPPOSITES: dict[_Side, _Side] = {"same": "same", "old": "new", "new": "old"}
_TOKEN = re.compile(r"\w+|\s+|.")
# Matching words takes quadratic time, so a larger block is shown as whole lines.
_MOST_TOKENS = 3000
# Stands for the unchanged lines between two edits.
GAP: Piece = ("same", "…\n")
# An unchanged stretch is shown whole up to this length. Of a longer one, both ends are shown.
_LONG_STRETCH, _END_SHOWN = 160, 50


def word_diff(old: str, new: str) -> tuple[Piece, ...]:
    """The changed lines with one line around them, as kept, removed and added words."""
    before, after = split_lines(old), split_lines(new)
    pieces: list[Piece] = []
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(1):
        if pieces:
            pieces.append(GAP)
        for tag, i, j, k, m in group:
            if tag == "equal":
                pieces.append(("same", "".join(before[i:j])))
            else:
                pieces += _block(before[i:j], after[k:m])
    return tuple(piece for piece in pieces if piece[1])


def _is_alike(old: str, new: str) -> bool:
    """Whether `new` reads as an edit of `old`. Two rows of a list with other names do not."""
    if old.startswith("- ") and ": " in old:
        return False
    return SequenceMatcher(None, _TOKEN.findall(old), _TOKEN.findall(new)).quick_ratio() > 0.6


def _block(old: list[str], new: list[str]) -> list[Piece]:
    """Lines about the same thing are compared word by word; others are replaced whole."""

    def subjects(lines: list[str]) -> list[str]:
        return ["+" if line[:1] == "+" else line.partition(": ")[0].rstrip() for line in lines]

    pieces: list[Piece] = []
    for tag, i, j, k, m in SequenceMatcher(None, subjects(old), subjects(new)).get_opcodes():
        if tag == "equal" or (j - i == m - k and all(map(_is_alike, old[i:j], new[k:m]))):
            for was, now in zip(old[i:j], new[k:m], strict=True):
                pieces += [*words_diff(was.rstrip("\n"), now.rstrip("\n")), ("same", "\n")]
        else:
            pieces += [("old", "".join(old[i:j])), ("new", "".join(new[k:m]))]
    return pieces


def words_diff(old: str, new: str) -> list[Piece]:
    """The diff of two short texts, with nothing left out."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    if len(before) + len(after) > _MOST_TOKENS:
        return _one_change(before, after)
    pieces: list[Piece] = []
    removed = added = ""
    for tag, i, j, k, m in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        was, now = "".join(before[i:j]), "".join(after[k:m])
        # A lone space between two changes joins them, so that a rewording is one change.
        if tag != "equal" or (
            was == " " and (removed or added) and j < len(before) and m < len(after)
        ):
            removed, added = removed + was, added + now
        else:
            pieces += [("old", removed), ("new", added), ("same", now)]
            removed = added = ""
    return [*pieces, ("old", removed), ("new", added)]


def _one_change(before: list[str], after: list[str]) -> list[Piece]:
    """All that lies between the words with which both texts start and end, as one change."""
    start = shared_length(before, after)
    end = shared_length(before[start:][::-1], after[start:][::-1])
    return [
        ("same", "".join(after[:start])),
        ("old", "".join(before[start : len(before) - end])),
        ("new", "".join(after[start : len(after) - end])),
        ("same", "".join(after[len(after) - end :])),
    ]


def abridged(pieces: Iterable[Piece]) -> tuple[Piece, ...]:
    """The diff without the middle of long unchanged text, which would push the edit out of view."""

    def shortened(line: str) -> str:
        if len(line) <= _LONG_STRETCH:
            return line
        return f"{line[:_END_SHOWN].rsplit(' ', 1)[0]} … {line[-_END_SHOWN:].split(' ', 1)[-1]}"

    return tuple(
        (side, "\n".join(map(shortened, text.split("\n"))) if side == "same" else text)
        for side, text in pieces
    )


def reversed_diff(pieces: Iterable[Piece]) -> tuple[Piece, ...]:
    """The diff from the new text to the old one."""
    return tuple((_OPPOSITES[side], text) for side, text in pieces)


def marks(piece: Piece) -> str:
    """A piece as git's word diff writes it: `[-gone-]` and `{+new+}`, never across a line's end."""
    form = {"same": "{}", "old": "[-{}-]", "new": "{{+{}+}}"}[piece[0]]
    return "\n".join(line and form.format(line) for line in piece[1].split("\n"))


def marked(pieces: tuple[Piece, ...]) -> str:
    """A whole diff, in git's marks."""
    return "".join(map(marks, pieces))


def as_lines(texts: Iterable[str]) -> tuple[Piece, ...]:
    """Plain lines, as the pieces of a section."""
    return tuple(("same", f"{text}\n") for text in texts)


class DiffLine(NamedTuple):
    """`sign` is "-", "+" or " ". Each stretch is some text, and whether it is what changed."""

    sign: str
    stretches: tuple[tuple[str, bool], ...]

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.stretches)


def diff_lines(pieces: Iterable[Piece]) -> list[DiffLine]:
    """A word diff as whole lines: an edited line is there twice, as it was and as it is."""
    lines: list[DiffLine] = []
    sides: dict[str, list[tuple[str, bool]]] = {"-": [], "+": []}

    def end_line(signs: str) -> None:
        if signs == "-+" and not any(changed for side in sides.values() for _, changed in side):
            lines.append(DiffLine(" ", tuple(sides["+"])))
        else:
            lines.extend(DiffLine(sign, tuple(sides[sign])) for sign in signs if sides[sign])
        sides.update({sign: [] for sign in signs})

    for kind, text in pieces:
        signs = {"same": "-+", "old": "-", "new": "+"}[kind]
        for line in split_lines(text):
            for sign in signs:
                sides[sign].append((line.removesuffix("\n"), kind != "same"))
            if line.endswith("\n"):
                end_line(signs)
    if any(sides.values()):
        end_line("-+")
    return lines
