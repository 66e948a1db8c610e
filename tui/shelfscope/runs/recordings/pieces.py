"""Stores each stretch of a request's body once, however many requests repeat it.

A piece is some bytes of a body, or a list of the ids of earlier pieces. Ids count from 0. Where a
body is cut depends on its content, so an edit changes only the pieces around it.
"""

from collections.abc import Iterator, Sequence

from blake3 import blake3

from shelfscope.base.files import MANIFEST_LIMIT

BODY_LIMIT = MANIFEST_LIMIT
_SHORTEST_PIECE = 512
_AVERAGE_GROUP = 8
# Beyond this many pieces the writer starts afresh, so that its memory does not grow for ever.
_MOST_REMEMBERED = 100_000

Piece = str | list[int]


def _cut(body: bytes) -> Iterator[bytes]:
    """After a quote, which may end a JSON string, and after a blank line inside one."""
    start = 0
    while start < len(body):
        end = body.find(b'"', start + _SHORTEST_PIECE) + 1 or len(body)
        while (blank := body.find(rb"\n\n", start + _SHORTEST_PIECE, end)) >= 0:
            yield body[start : blank + 4]
            start = blank + 4
        yield body[start:end]
        start = end


def _grouped(ids: Sequence[int]) -> Iterator[tuple[int, ...]]:
    start = 0
    for end, piece_id in enumerate(ids, 1):
        if (piece_id % _AVERAGE_GROUP == 0 and end - start > 1) or end == len(ids):
            yield tuple(ids[start:end])
            start = end


class PieceWriter:
    """Gives ids to pieces. `next_id` is the id that the next new piece gets."""

    def __init__(self) -> None:
        self.next_id = 0
        self._ids: dict[bytes | tuple[int, ...], int] = {}

    def add(self, body: bytes) -> tuple[int, list[Piece]]:
        """The id that stands for the whole body, and the pieces that are new."""
        if len(self._ids) > _MOST_REMEMBERED:
            self.forget()
        new: list[Piece] = []

        def id_of(piece: bytes | tuple[int, ...]) -> int:
            key = blake3(piece).digest(16) if isinstance(piece, bytes) else piece
            if key not in self._ids:
                self._ids[key], self.next_id = self.next_id, self.next_id + 1
                is_text = isinstance(piece, bytes)
                new.append(bytes(piece).decode(errors="surrogateescape") if is_text else [*piece])
            return self._ids[key]

        ids = [id_of(piece) for piece in _cut(body)] or [id_of(b"")]
        while len(ids) > 1:
            ids = [id_of(group) for group in _grouped(ids)]
        return ids[0], new

    def forget(self) -> None:
        """After a failed write, later requests must not rely on what it held."""
        self._ids.clear()


class PieceReader:
    """Keeps the pieces of one recording, and joins them into bodies."""

    def __init__(self) -> None:
        self._pieces: dict[int, bytes | list[int]] = {}
        self._sizes: dict[int, int] = {}

    def add(self, first_id: int, pieces: Sequence[Piece]) -> None:
        """A list that names a missing piece, or that adds up to too much, is left out."""
        for piece_id, piece in enumerate(pieces, first_id):
            if piece_id in self._pieces:
                continue
            if isinstance(piece, str):
                data = self._pieces[piece_id] = piece.encode(errors="surrogateescape")
                self._sizes[piece_id] = len(data)
            elif piece and all(child in self._sizes for child in piece):
                size = sum(max(self._sizes[child], _AVERAGE_GROUP) for child in piece)
                if size <= 2 * BODY_LIMIT:
                    self._pieces[piece_id], self._sizes[piece_id] = piece, size

    def texts(self) -> Iterator[str]:
        """All that the requests held, with nothing repeated."""
        pieces = (piece for piece in self._pieces.values() if isinstance(piece, bytes))
        return (piece.decode(errors="replace") for piece in pieces)

    def body(self, piece_id: int) -> bytes | None:
        """None if a piece of it is missing."""
        if piece_id not in self._pieces:
            return None
        found, waiting = [], [piece_id]
        while waiting:
            piece = self._pieces[waiting.pop()]
            if isinstance(piece, bytes):
                found.append(piece)
            else:
                waiting += reversed(piece)
        return b"".join(found)
