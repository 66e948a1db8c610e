"""A stretch of a source file as a pattern: its text, with a mark for each value in it."""

import re
from collections.abc import Iterable

from shelfscope.prompts.edits.nodes import Piece, PieceKind
from shelfscope.prompts.edits.remembered import squashed

# The marks are characters from a plane for private use. A piece's key picks its own.
_FIRST_MARK, _MARKS = 0xF0000, 0x1FFFD
MARK = "[\U000f0000-\U0010fffd]"
# Values with only white space between them cannot be told apart in a request, so they are a group.
GROUP = re.compile(rf"({MARK}(?:\s*{MARK})*)")


class CannotApply(Exception):
    """An edit cannot be applied with certainty. The message says why."""


def mark_of(piece: Piece) -> str:
    """The character that stands for a value. Equal expressions have the same one."""
    return chr(_FIRST_MARK + int(piece.key, 16) % _MARKS)


class Pattern:
    """Some text with marks. `lead` and `trail` are the white space round its `body`.

    `parts` is the body's text between its groups of marks. Only the first and the last can be
    empty. `cores` has each part without white space.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.body = text.strip()
        self.lead = text[: len(text) - len(text.lstrip())]
        self.trail = text[len(self.lead) + len(self.body) :]
        split = GROUP.split(self.body)
        self.parts = split[::2]
        self.groups = split[1::2]
        self.cores = [squashed(part) for part in self.parts]

    @classmethod
    def of(cls, pieces: Iterable[Piece], as_written: bool = False) -> "Pattern | None":
        """None if some text was not remembered. With `as_written`, a placeholder is plain text."""
        texts = []
        for piece in pieces:
            is_text = piece.kind is PieceKind.TEXT
            is_text = is_text or (as_written and piece.kind is PieceKind.PLACEHOLDER)
            if is_text and piece.text is None:
                return None
            texts.append(piece.text or "" if is_text else mark_of(piece))
        return cls("".join(texts))

    @property
    def weight(self) -> int:
        """How much text it has to be recognised by."""
        return sum(map(len, self.cores))

    @property
    def anchor(self) -> str:
        """Its longest core."""
        return max(self.cores, key=len)
