"""Reads the exchanges of a recording in format 1, which release 0.3.0 wrote.

There a piece is some bytes of a request's body, cut anywhere, or a list of the ids of earlier
pieces. A line's `pieces` have the ids from its `first_piece` on, and its `request` is the id of the
piece that is the whole body. Its `response` went through zlib and base64.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Raw, Struct

from shelfscope.base.jsontext import Record
from shelfscope.base.sequences import Incremental
from shelfscope.prompts.wire.content import gap_item
from shelfscope.runs.exchange import BODY_LIMIT, Body, Exchange, StoredExchange
from shelfscope.runs.record_lines import DECODE_ERRORS, parse
from shelfscope.runs.recordings.lines import decompressed
from shelfscope.runs.recordings.packing import MESSAGE_KEYS

_MEMBERS = msgspec.json.Decoder(dict[str, Raw])
_ITEMS = msgspec.json.Decoder(list[Raw])
_MESSAGE_START = re.compile(r'\{\s*"(role|content|parts|type|call_id|tool_call_id)"')
# A piece counts as at least this many bytes, so that lists of empty ones are bounded too.
_LEAST_SIZE = 8


class Version1Bodies(Struct):
    """The keys that an exchange's line has besides those of `Exchange`."""

    request: int = -1
    first_piece: int = 0
    pieces: list[str | list[int]] = []
    response: str = ""


class Version1Pieces:
    """The pieces of one recording. `next_id` is the id that the next line should start with."""

    def __init__(self) -> None:
        self.next_id = 0
        self._pieces: dict[int, bytes | list[int]] = {}
        self._sizes: dict[int, int] = {}
        self._lists: dict[str, Incremental[Raw, Any]] = defaultdict(Incremental)

    def add(self, bodies: Version1Bodies) -> None:
        """Keep the pieces of one line. A list that adds up to too much is left out."""
        self.next_id = max(self.next_id, bodies.first_piece + len(bodies.pieces))
        for piece_id, piece in enumerate(bodies.pieces, bodies.first_piece):
            if piece_id in self._pieces:
                continue
            if isinstance(piece, str):
                data = self._pieces[piece_id] = piece.encode(errors="surrogateescape")
                self._sizes[piece_id] = len(data)
            elif piece and max(piece) < piece_id:
                # A child that is missing now stays so, or else a later line could enlarge this.
                children = [c if c in self._sizes else -1 - abs(c) for c in piece]
                size = sum(max(self._sizes.get(child, 0), _LEAST_SIZE) for child in children)
                if size <= 2 * BODY_LIMIT and piece_id >= 0:
                    self._pieces[piece_id], self._sizes[piece_id] = children, size

    def parts(self, piece_id: int) -> list[bytes | int]:
        """The bytes that a piece is made of, with a number in place of each missing piece."""
        found: list[bytes | int] = []
        waiting = [piece_id]
        while waiting:
            piece_id = waiting.pop()
            piece = self._pieces.get(piece_id, piece_id)
            if isinstance(piece, list):
                waiting += reversed(piece)
            else:
                found.append(piece)
        return found

    def parsed(self, raw: bytes) -> Record | None:
        """A body as JSON. An item of a list that a recent body had too is not parsed again."""
        try:
            return {key: self._member(key, value) for key, value in _MEMBERS.decode(raw).items()}
        except DECODE_ERRORS:
            # Real bodies hold lone surrogates and invalid bytes, which msgspec refuses.
            return parse(raw)

    def _member(self, key: str, value: Raw) -> Any:
        if memoryview(value)[0] != ord("["):
            return msgspec.json.decode(value)
        items = _ITEMS.decode(value)
        return self._lists[key].each(items, lambda index, item: msgspec.json.decode(item))


def _whole_messages(data: bytes) -> Iterator[Record]:
    """The messages that are complete in a stretch of a body."""
    text, position = data.decode(errors="replace"), 0
    decoder = json.JSONDecoder()
    while start := _MESSAGE_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
            continue
        if "role" in value or "call_id" in value:
            yield value


class Version1Exchange(StoredExchange):
    """An exchange of a recording in format 1."""

    def __init__(self, exchange: Exchange, bodies: Version1Bodies, pieces: Version1Pieces) -> None:
        self.exchange = exchange
        self._pieces = pieces
        self._request = bodies.request
        self._response = bodies.response

    def body(self) -> Body | None:
        raw = self.raw_request()
        if raw is None:
            return self._what_is_left()
        value = self._pieces.parsed(raw)
        return None if value is None else Body(value)

    def _what_is_left(self) -> Body:
        """A body that has lost pieces is no longer JSON, but its whole messages can be found."""
        messages: list[Record] = []
        for is_lost, group in groupby(self._pieces.parts(self._request), lambda p: type(p) is int):
            parts = list(group)
            if is_lost:
                messages.append(gap_item(str(parts[0])))
            else:
                messages += _whole_messages(b"".join(p for p in parts if isinstance(p, bytes)))
        # The key that listed them may be lost too. Each format reads only its own.
        return Body(dict.fromkeys(MESSAGE_KEYS, messages), has_gaps=True)

    def raw_request(self) -> bytes | None:
        parts = self._pieces.parts(self._request)
        found = [part for part in parts if isinstance(part, bytes)]
        return b"".join(found) if len(found) == len(parts) else None

    def raw_response(self) -> bytes | None:
        return decompressed(self._response)
