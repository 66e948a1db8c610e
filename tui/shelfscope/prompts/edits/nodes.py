"""The parts of a source file: lines of logic, and literal texts with their placeholders.

A recording stores these as arrays, so add only fields that have a default, at the end.
"""

import re
from collections.abc import Iterator
from enum import StrEnum

from blake3 import blake3
from msgspec import Struct

# Control tags and comments of Jinja, Liquid and Handlebars.
# A search ends at the next opening, so that many openings that are never closed cost little.
_TAG = (
    r"\{%(?:(?!\{%).)*?%\}|\{#(?:(?!\{#).)*?#\}|<%(?:(?!<%).)*?%>"
    r"|\{\{~?\s*(?:[#/^>!]|else\b)(?:(?!\{\{).)*?\}\}+"
)
_PLACEHOLDER = (
    r"\{\{[^\n]{0,300}?\}\}+|\$?\{(?:[A-Za-z_][\w.\[\]]*|\d*)(?:![rsa])?(?::[^{}\n\"]*)?\}"
    r"|\$[A-Za-z_]\w*|%(?:\(\w+\))?[sdr]\b"
)
_TEMPLATE_SYNTAX = re.compile(f"(?P<tag>{_TAG})|{_PLACEHOLDER}", re.DOTALL)
# A Jinja comment with no `-` or `+` at its ends, which would control the white space beside it.
_PLAIN_COMMENT = re.compile(r"\{#(?![-+]).*(?<![-+])#\}", re.DOTALL)
# It starts the key of such a comment, as the text of a comment is never sent, and so never kept.
_COMMENT_MARK = "#"


class PieceKind(StrEnum):
    """What a piece of a literal is."""

    # Text, up to the end of its line at most.
    TEXT = "t"
    # An expression that is certainly filled in, as in an f-string.
    VALUE = "v"
    # Something like `{name}`, which the program may fill in or may send as it stands.
    PLACEHOLDER = "p"
    # A template's condition, loop, include or comment.
    TAG = "g"


def key_of(text: str) -> str:
    """A short digest, which tells that a text has changed, but is too short to give it away."""
    return blake3(text.strip().encode(errors="replace")).hexdigest(3)[:5]


class Piece(Struct, array_like=True, frozen=True):
    """A piece of a literal. `text` is None if it was not remembered, because it was not sent."""

    kind: PieceKind
    key: str
    line: int
    text: str | None = None

    @classmethod
    def of(cls, kind: PieceKind, text: str, line: int) -> "Piece":
        if kind is PieceKind.TAG and _PLAIN_COMMENT.fullmatch(text):
            return cls(kind, _COMMENT_MARK + key_of(text), line, text)
        return cls(kind, key_of(text), line, text)

    @property
    def is_comment(self) -> bool:
        """Whether it is a template's comment that leaves the white space beside it alone."""
        return self.key.startswith(_COMMENT_MARK)


class Literal(Struct, array_like=True, frozen=True):
    """A text that a program could send: a string literal, a YAML value or a whole document."""

    line: int
    pieces: tuple[Piece, ...]
    # Whether it is a docstring or a part of one. Its indentation is then removed already.
    is_docstring: bool = False
    # For a docstring that starts on the line of its quotes: how far its other lines are indented.
    indent: int = 0


class Logic(Struct, array_like=True, frozen=True, tag="logic"):
    """A line of code or a key, of which only a digest is kept."""

    line: int
    key: str


class Texts(Struct, array_like=True, frozen=True, tag="texts"):
    """One literal, or several that follow each other as the items of a list."""

    items: tuple[Literal, ...]

    @property
    def line(self) -> int:
        return self.items[0].line

    @property
    def key(self) -> str:
        return "|".join("".join(piece.key for piece in item.pieces) for item in self.items)


Node = Logic | Texts


def text_pieces(text: str, line: int, counts_lines: bool = True) -> Iterator[Piece]:
    """Plain text as a piece for each line. With `counts_lines`, those are lines of the file."""
    for one_line in re.findall(r"[^\n]*\n|[^\n]+", text):
        yield Piece.of(PieceKind.TEXT, one_line, line)
        if counts_lines:
            line += 1


def template_pieces(text: str, line: int, counts_lines: bool = True) -> Iterator[Piece]:
    """Text that may be a template, divided at its placeholders, its tags and its line ends."""
    position = 0
    for found in _TEMPLATE_SYNTAX.finditer(text):
        before = text[position : found.start()]
        yield from text_pieces(before, line, counts_lines)
        line += before.count("\n") if counts_lines else 0
        kind = PieceKind.TAG if found["tag"] else PieceKind.PLACEHOLDER
        yield Piece.of(kind, found[0], line)
        line += found[0].count("\n") if counts_lines else 0
        position = found.end()
    yield from text_pieces(text[position:], line, counts_lines)
