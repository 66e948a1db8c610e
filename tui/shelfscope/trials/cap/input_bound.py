"""The most input tokens that a provider can bill for a request, known before it is sent.

No token is shorter than a byte, which bounds any text. Once a provider has counted a request, a
variant of it is bounded much more closely: by that count, and the bytes that the variant adds.
"""

from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.base.jsontext import Record, compact
from shelfscope.base.text import size
from shelfscope.prompts.prices import context_window
from shelfscope.prompts.request import Block, BlockKind
from shelfscope.prompts.wire.media import read_media

# What a provider adds to every prompt, and to one with tools.
_FRAME, _FRAME_OF_TOOLS = 100, 800
# The quotes and separators around a key, a value or a line.
_PUNCTUATION = 2
_REMEMBERED = 8
# These stand for input that the provider holds or fetches, so its size does not show.
_REFERENCE_KEYS = (
    "previous_response_id", "conversation", "cachedContent", "cached_content",
    "file_id", "file_url", "file_data", "fileData", "video_url",
)  # fmt: skip
_NO_BLOCK = Block("", "")


class _Piece(NamedTuple):
    """A key, a value or a line of a body. `most` is its most tokens, or None if that is unknown."""

    text: str
    most: int | None
    is_media: bool = False


def _most_for_an_image(model: str) -> int:
    """Providers scale a large image down. gpt-4o-mini counts far more tokens for it than others."""
    if "4o-mini" in model:
        return 50_000
    return 5000 if "claude" in model else 16_000


def _is_held_elsewhere(part: Record) -> bool:
    kind, source = part.get("type"), part.get("source")
    if kind == "document" and isinstance(source, dict):
        return source.get("type") in ("url", "file")
    if kind == "reasoning":
        return "id" in part and not part.get("encrypted_content")
    return kind == "item_reference"


def _pieces(body: Record, model: str) -> Iterator[_Piece]:
    waiting: list[object] = [body]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif not isinstance(value, dict):
            for line in str(value).split("\n"):
                yield _Piece(line, size(line) + _PUNCTUATION)
        elif media := read_media(value, _NO_BLOCK):
            most = _most_for_an_image(model) if media.kind is BlockKind.IMAGE else None
            yield _Piece(compact(value), most, is_media=True)
        elif _is_held_elsewhere(value):
            yield _Piece(compact(value), None)
        else:
            for key, inner in value.items():
                # A tool's schema may have a parameter of the same name.
                is_reference = (
                    value is body or isinstance(inner, str) or "fileUri" in str(inner)[:99]
                )
                if key in _REFERENCE_KEYS and inner and is_reference:
                    yield _Piece(compact(inner), None)
                else:
                    waiting += [key, inner]


class InputBound:
    """Bounds the input of one model's requests, and learns from the counts of earlier ones."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._counted: deque[tuple[Counter[_Piece], int]] = deque(maxlen=_REMEMBERED)
        # The most by which a count was over what its body could explain. A gateway may add text.
        self._unexplained = 0

    def most(self, body: Record) -> int:
        """The most input tokens that `body` can be billed."""
        pieces = Counter(_pieces(body, self._model))
        bounds = [self._from_bytes(body, pieces) + self._unexplained]
        bounds += [sent + self._size(pieces - known) for known, sent in self._counted]
        return min(bounds)

    def has_unknown_size(self, body: Record) -> bool:
        """Whether `body` has a file or a reference that no provider has counted."""
        return any(
            piece.most is None and not any(piece in known for known, _ in self._counted)
            for piece in _pieces(body, self._model)
        )

    def learn(self, body: Record, sent: int, covers_media: bool = True) -> None:
        """Remember that `body` takes `sent` tokens."""
        pieces = Counter(_pieces(body, self._model))
        self._unexplained = max(self._unexplained, sent - self._from_bytes(body, pieces))
        if not covers_media:
            pieces = Counter({piece: n for piece, n in pieces.items() if not piece.is_media})
        for earlier in [each for each in self._counted if each[0] == pieces]:
            self._counted.remove(earlier)
            sent = max(sent, earlier[1])
        self._counted.append((pieces, sent))

    def _from_bytes(self, body: Record, pieces: Counter[_Piece]) -> int:
        return self._size(pieces) + (_FRAME_OF_TOOLS if body.get("tools") else _FRAME)

    def _size(self, pieces: Counter[_Piece]) -> int:
        """Pieces of unknown size may fill the model's whole window."""
        known = sum((piece.most or 0) * times for piece, times in pieces.items())
        if any(piece.most is None for piece in pieces):
            return max(known, context_window(self._model))
        return known
