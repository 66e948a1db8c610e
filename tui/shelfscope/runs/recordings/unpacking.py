"""Puts the bodies of a recording together from their pieces. `packing.py` describes the form."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from shelfscope.base.jsontext import Record, text_of
from shelfscope.prompts.wire.content import GAP_TEXT, gap_item
from shelfscope.runs.exchange import BODY_LIMIT, Body, Exchange, StoredExchange
from shelfscope.runs.record_lines import parse
from shelfscope.runs.recordings.lines import StoredBodies, decompressed
from shelfscope.runs.recordings.packing import MESSAGE_KEYS, WRAPPER_KEY
from shelfscope.runs.recordings.streams import stream_of

_REFERENCE = re.compile(rb'\{"\$(stored|listed|joined)":("[^"]*"|\[[^\]]*\])\}')
_GROUP_START = b'{"$group":'
# These stop a few lines from expanding without limit. No real body comes near them.
_MOST_NAMES = 1_000_000
_DEEPEST = 16
_TOO_LARGE = "it expands past the limit for a body"
_NAMES = msgspec.json.Decoder(list[str])


class _Part(NamedTuple):
    """Some JSON text that was put together, and whether every piece of it was there."""

    text: bytes
    is_whole: bool


class _Items(NamedTuple):
    """The values that some names stand for, and whether every piece of them was there."""

    values: list[Any]
    is_whole: bool


def _compact(value: Raw) -> bytes:
    """A tool may have laid the file out anew."""
    return msgspec.json.format(bytes(value), indent=-1)


def _loaded(text: bytes) -> Any:
    return (parse(b'{"value":' + text + b"}") or {}).get("value")


class Pieces:
    """The pieces of one recording. Each is parsed once, however many requests name it.

    Its methods raise ValueError for pieces that no writer would have made.
    """

    def __init__(self) -> None:
        self._texts: dict[str, bytes] = {}
        # What the name of a whole value or of a whole group stands for.
        self._parsed: dict[str, _Items] = {}

    def add(self, pieces: Mapping[str, Raw]) -> None:
        """Keep the pieces of one line."""
        for name, piece in pieces.items():
            self._texts.setdefault(name, _compact(piece))

    def raw(self, stored: bytes) -> bytes | None:
        """The bytes of a stored body, or None if a piece of it is missing."""
        text, is_whole = self._expanded(stored, 0)
        if not is_whole:
            return None
        if text.startswith(b'{"$zlib":'):
            return decompressed(text_of(_loaded(text)["$zlib"]))
        if text.startswith(b'{"$bytes":'):
            return text_of(_loaded(text)["$bytes"]).encode("latin-1")
        if text.startswith(b'{"$events":['):
            return stream_of(_loaded(text)["$events"])
        if text.startswith(b'{"$list":'):
            return text[len(b'{"$list":') : -1]
        return text

    def body(self, frame: Record, is_wrapped: bool = False) -> Body:
        """The JSON that a stored body stands for. Its messages are shared with other bodies."""
        body, has_gaps = dict(frame), False
        for key, member in frame.items():
            match member:
                case {"$listed": list(names)} if len(member) == 1:
                    body[key], is_whole = self._items(names, 0)
                case {"$stored": str(name)} if len(member) == 1:
                    values, is_whole = self._items([name], 0)
                    is_lost = name not in self._texts or not values
                    body[key] = GAP_TEXT if is_lost else values[0]
                case dict() if key == WRAPPER_KEY and not is_wrapped:
                    body[key], lacks_some = self.body(member, is_wrapped=True)
                    is_whole = not lacks_some
                case _:
                    is_whole = True
            has_gaps = has_gaps or not is_whole
        return Body(body, has_gaps)

    def _items(self, names: Sequence[object], depth: int) -> _Items:
        parts = [self._parsed.get(str(name)) or self._parse(str(name), depth) for name in names]
        if sum(len(part.values) for part in parts) > _MOST_NAMES:
            raise ValueError(_TOO_LARGE)
        values = list(chain.from_iterable(part.values for part in parts))
        return _Items(values, all(part.is_whole for part in parts))

    def _parse(self, name: str, depth: int) -> _Items:
        if name not in self._texts:
            return _Items([gap_item(name)], is_whole=False)
        if depth > _DEEPEST:
            raise ValueError(_TOO_LARGE)
        if (group := self._group(name)) is not None:
            items = self._items(group, depth + 1)
        else:
            text, is_whole = self._expanded(self._texts[name], depth + 1)
            items = _Items([_loaded(text)], is_whole)
        # What is missing now may be written again on a later line.
        if items.is_whole:
            self._parsed[name] = items
        return items

    def _group(self, name: str) -> list[str] | None:
        """The names in a group, or None if this is not the name of one."""
        text = self._texts.get(name, b"")
        return (
            _NAMES.decode(text[len(_GROUP_START) : -1]) if text.startswith(_GROUP_START) else None
        )

    def _ungrouped(self, names: list[str]) -> list[str]:
        for _ in range(_DEEPEST):
            inner = list(chain.from_iterable(self._group(name) or [name] for name in names))
            if inner == names:
                return names
            if len(inner) > _MOST_NAMES:
                break
            names = inner
        raise ValueError(_TOO_LARGE)

    def _expanded(self, text: bytes, depth: int) -> _Part:
        """Some JSON text with the pieces in place of its references."""
        if depth > _DEEPEST:
            raise ValueError(_TOO_LARGE)
        is_whole, size = True, len(text)

        def piece(name: str, lost: object) -> bytes:
            nonlocal is_whole, size
            part = _Part(json.dumps(lost).encode(), is_whole=False)
            if name in self._texts:
                part = self._expanded(self._texts[name], depth + 1)
            is_whole, size = is_whole and part.is_whole, size + len(part.text) + 1
            # In `$bytes`, one byte can take six characters.
            if size > 6 * BODY_LIMIT:
                raise ValueError(_TOO_LARGE)
            return part.text

        def replacement(reference: re.Match[bytes]) -> bytes:
            kind, named = reference.groups()
            if kind == b"stored":
                return piece(json.loads(named), None)
            names = self._ungrouped(_NAMES.decode(named))
            if kind == b"listed":
                return b"[" + b",".join(piece(name, None) for name in names) + b"]"
            return b'"' + b"".join(piece(name, f"\n{GAP_TEXT}\n")[1:-1] for name in names) + b'"'

        expanded = _REFERENCE.sub(replacement, text)
        return _Part(expanded, is_whole)


class PackedExchange(StoredExchange):
    """An exchange of a recording in format 2."""

    def __init__(self, exchange: Exchange, bodies: StoredBodies, pieces: Pieces) -> None:
        self.exchange = exchange
        self._pieces = pieces
        self._request = _compact(bodies.request)
        self._response = _compact(bodies.response)
        self._indent = min(bodies.indent, _DEEPEST)
        self._ending = bodies.ending

    def body(self) -> Body | None:
        if self._request.startswith((b'{"$bytes":', b'{"$zlib":', b'{"$list":')):
            raw = self._pieces.raw(self._request)
            if raw is None:
                return Body({key: [gap_item(self.exchange.id)] for key in MESSAGE_KEYS}, True)
            value = parse(raw)
            return None if value is None else Body(value)
        frame = parse(self._request)
        return None if frame is None else self._pieces.body(frame)

    def raw_request(self) -> bytes | None:
        raw = self._pieces.raw(self._request)
        if raw is not None and self._indent >= 0:
            raw = msgspec.json.format(raw, indent=self._indent)
        return None if raw is None else raw + self._ending.encode()

    def raw_response(self) -> bytes | None:
        if bytes(self._response) == b"null":
            return None
        return self._pieces.raw(self._response)
