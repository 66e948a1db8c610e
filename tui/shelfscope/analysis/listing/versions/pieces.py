"""Finds the pieces of a source file in the text that a run sent."""

from collections import Counter
from collections.abc import Iterator

from shelfscope.prompts.edits.nodes import Literal, Logic, Piece, PieceKind
from shelfscope.prompts.edits.remembered import RememberedFile, squashed

# A shorter text, or a single word, may be in a prompt by chance.
_SHORTEST_PHRASE = 12


def is_phrase(text: str) -> bool:
    """Whether a text is too long to be in both a file and a prompt by chance."""
    words = text.strip()
    return len(words) >= _SHORTEST_PHRASE and (" " in words or not words.isascii())


def is_template(literal: Literal) -> bool:
    """Whether it has a placeholder or a tag."""
    return any(piece.kind is not PieceKind.TEXT for piece in literal.pieces)


def sent_pieces(literal: Literal, sent: str) -> list[Piece]:
    """The literal's pieces that are in `sent`, which is `squashed`. None are there by chance."""
    found = [
        piece
        for piece in literal.pieces
        if piece.text and piece.text.strip() and squashed(piece.text) in sent
    ]
    texts = [piece.text or "" for piece in found]
    # A NUL stands on each side of each text that was sent, so this finds a short text whole.
    is_whole = any(f"\0{squashed(text)}\0" in sent for text in texts)
    is_most = len(squashed("".join(texts))) > len(sent) / 2
    return found if is_whole or is_most or any(map(is_phrase, texts)) else []


def stretches(file: RememberedFile) -> Iterator[list[Piece]]:
    """The pieces that are sent together or not at all: those of a literal, between its tags."""
    for literal in file.literals():
        stretch: list[Piece] = []
        for piece in literal.pieces:
            if piece.kind is not PieceKind.TAG:
                stretch.append(piece)
            elif not piece.is_comment:
                yield stretch
                stretch = []
        yield stretch


def named_literals(file: RememberedFile) -> Iterator[tuple[str, Literal]]:
    """Each literal, with a name that outlasts edits to its text: that of the code before it."""
    seen: Counter[str] = Counter()
    key = ""
    for node in file.nodes:
        if isinstance(node, Logic):
            key = node.key
            continue
        seen[key] += 1
        for literal in node.items:
            yield f"{file.file}#{key}#{seen[key]}", literal


def opening_of(files: list[RememberedFile], system: str) -> str:
    """The name of the literal that a system prompt starts with, or an empty string."""
    sent = f"\0{squashed(system)}\0"
    places = []
    for file in files:
        for name, literal in named_literals(file):
            texts = [piece.text or "" for piece in sent_pieces(literal, sent)]
            for text in list(filter(is_phrase, texts)) or texts:
                places.append((sent.index(squashed(text)), -len(text), name))
    return min(places)[2] if places else ""
