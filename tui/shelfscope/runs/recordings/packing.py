"""Stores each message and each long text once, however many requests repeat it.

A stored body is the body's own JSON, in which these objects stand for named *pieces*:

    {"$stored": NAME}          the piece, which is any JSON value
    {"$listed": [NAME, ...]}   a list that has each piece as an item
    {"$joined": [NAME, ...]}   a string made of the pieces, which are strings

A piece may itself hold `$joined`. In a list of names, a piece `{"$group": [NAME, ...]}` stands for
the names in it, which keeps the line of a long conversation short. So every piece is a whole value
or a stretch of a string, and a body that has lost some is still JSON.

A body that cannot be stored like that is `{"$bytes": STRING}`, with a character for each byte, or
`{"$zlib": STRING}`. `unpacking.py` reads all of these.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from blake3 import blake3
from msgspec import Raw

# The keys under which the wire formats list their messages.
MESSAGE_KEYS = ("messages", "input", "contents")
# Gemini's Code Assist wraps its body in this key.
WRAPPER_KEY = "request"

RESERVED = re.compile(rb'\{"\$(stored|listed|joined|group|bytes|zlib|lines|events|list)"')
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"')
# A value shorter than this is written in place, and a string shorter than that is not cut.
_SHORTEST_PIECE = 128
_SHORTEST_STRETCH = 512
# A string is cut after the first of these that is near: a blank line, a line end or a quote.
_CUTS = (rb"\n\n", rb"\n", rb"\"")
_NEAR = 4096
_GROUP_SIZE = 8
# Beyond this many pieces the packer starts afresh, so that its memory does not grow for ever.
_MOST_REMEMBERED = 100_000

_MEMBERS = msgspec.json.Decoder(dict[str, Raw])
_ITEMS = msgspec.json.Decoder(list[Raw])


class Packed(NamedTuple):
    """A body as it is stored. The fields are those of `StoredBodies`."""

    request: bytes
    pieces: dict[str, bytes]
    indent: int = -1
    ending: str = ""


def _stretches(text: bytes) -> Iterator[bytes]:
    """Cut the inside of a JSON string. An edit changes only the stretches around it."""
    start = 0
    while start < len(text):
        earliest = start + _SHORTEST_STRETCH
        places = ((text.find(cut, earliest, earliest + _NEAR), cut) for cut in _CUTS)
        end = next((place + len(cut) for place, cut in places if place >= 0), None)
        if end is None:
            line_end = text.find(rb"\n", earliest)
            end = len(text) if line_end < 0 else line_end + 2
        yield text[start:end]
        start = end


def _indent_of(body: bytes, compact: bytes) -> int:
    """The `indent` with which `compact` is laid out as `body`. Raises ValueError if none is."""
    if body == compact:
        return -1
    indentation = re.match(rb"\{\n( *)", body)
    indent = len(indentation[1]) if indentation else 0
    if msgspec.json.format(compact, indent=indent) != body:
        raise ValueError("the white space is irregular")
    return indent


def _object(members: dict[str, bytes]) -> bytes:
    pairs = (msgspec.json.encode(key) + b":" + value for key, value in members.items())
    return b"{" + b",".join(pairs) + b"}"


def _reference(kind: str, names: str | Sequence[str]) -> bytes:
    return msgspec.json.encode({f"${kind}": names})


class Packer:
    """Packs the requests of one recording, in the order that their lines are written."""

    def __init__(self) -> None:
        # The name of each piece so far, by the digest of its content or by a group's names.
        self._names: dict[bytes | tuple[str, ...], str] = {}
        self._uses: Counter[str] = Counter()
        # The number of the line that is being made, and the pieces that go on it.
        self._number = 0
        self._pieces: dict[str, bytes] = {}

    def pack(self, body: bytes, number: int) -> Packed:
        """Store a request's body for the exchange `number`. It comes back byte for byte."""
        if len(self._names) > _MOST_REMEMBERED:
            self.forget()
        self._number, self._pieces = number, {}
        text = body.rstrip(b" \t\r\n")
        try:
            text.decode()
            compact = msgspec.json.format(text, indent=-1)
            indent = _indent_of(text, compact)
            if RESERVED.search(compact):
                raise ValueError("it has a key of ours")
            return Packed(self._frame(compact), self._pieces, indent, body[len(text) :].decode())
        except (ValueError, RecursionError, msgspec.MsgspecError):
            as_string = json.dumps(body.decode("latin-1")).encode()
            return Packed(_object({"$bytes": self._with_long_strings_cut(as_string)}), self._pieces)

    def forget(self) -> None:
        """Start afresh. After a failed write, later requests must not rely on what it held."""
        self._names.clear()
        self._uses.clear()

    def _frame(self, compact: bytes, is_wrapped: bool = False) -> bytes:
        """A JSON object, with references in place of its messages and its other long values."""
        members = {key: bytes(value) for key, value in _MEMBERS.decode(compact).items()}
        if _object(members) != compact:
            raise ValueError("a key is repeated, or has an escape")
        for key, value in members.items():
            is_long = len(value) >= _SHORTEST_PIECE
            if key == WRAPPER_KEY and value.startswith(b"{") and not is_wrapped:
                members[key] = self._frame(value, is_wrapped=True)
            elif value.startswith(b"[") and (is_long or key in MESSAGE_KEYS):
                names = [self._value(bytes(item)) for item in _ITEMS.decode(value)]
                members[key] = _reference("listed", self._grouped(names))
            elif is_long:
                members[key] = _reference("stored", self._value(value))
        return _object(members)

    def _value(self, value: bytes) -> str:
        """The name of the piece that is this JSON value."""
        key = blake3(value).digest(16)
        return self._names.get(key) or self._define(key, self._with_long_strings_cut(value))

    def _with_long_strings_cut(self, value: bytes) -> bytes:
        def stored(string: re.Match[bytes]) -> bytes:
            is_key = value[string.end() : string.end() + 1] == b":"
            if is_key or len(string[0]) < _SHORTEST_STRETCH:
                return string[0]
            names = [self._stretch(stretch) for stretch in _stretches(string[0][1:-1])]
            return _reference("joined", self._grouped(names))

        return _STRING.sub(stored, value) if len(value) >= _SHORTEST_STRETCH else value

    def _stretch(self, stretch: bytes) -> str:
        # The prefix keeps it apart from an equal whole value, whose piece may be a reference.
        key = b"stretch" + blake3(stretch).digest(16)
        return self._names.get(key) or self._define(key, b'"' + stretch + b'"')

    def _grouped(self, names: list[str]) -> list[str]:
        """A short list that stands for `names`: full groups of them, and then the rest."""
        full = len(names) - len(names) % _GROUP_SIZE
        if not full:
            return names
        groups = [
            self._group(tuple(names[n : n + _GROUP_SIZE])) for n in range(0, full, _GROUP_SIZE)
        ]
        return self._grouped(groups) + names[full:]

    def _group(self, names: tuple[str, ...]) -> str:
        name = self._names.get(names) or self._define(names, _reference("group", names))
        self._uses[name] += 1
        # A group is written again at its 2nd, 4th, 8th use and so on. If its first line is lost,
        # the order of the messages that other lines hold is then not lost with it.
        if self._uses[name].bit_count() == 1:
            self._pieces[name] = _reference("group", names)
        return name

    def _define(self, key: bytes | tuple[str, ...], piece: bytes) -> str:
        name = self._names[key] = f"{self._number}.{len(self._pieces)}"
        self._pieces[name] = piece
        return name
