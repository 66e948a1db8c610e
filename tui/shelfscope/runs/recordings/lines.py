"""The lines of a recording. Released files must keep opening, so only add fields with defaults."""

import base64
import zlib

from msgspec import Raw, Struct

from shelfscope.runs.exchange import BODY_LIMIT

FORMAT_VERSION = 2
VERSION_KEY = "shelfscope_recording"
# A line with this key says where the text of earlier lines came from. It is no exchange.
SOURCES_KEY = "sources"


class ForkPoint(Struct, frozen=True):
    """The run that a recording was forked from, and the first of its turns that was not kept."""

    run: str
    turn: int


class Header(Struct, kw_only=True):
    """The first line."""

    shelfscope_recording: int = FORMAT_VERSION
    id: str
    time_ms: float = 0
    workspace: str | None = None
    # The command's name and its script, with no other argument.
    program: str = ""
    # Who answered the exchanges that do not say so themselves.
    answered_by: str = "provider"
    # The upstream of the exchanges that do not name one.
    upstream: str = ""
    forked_from: ForkPoint | None = None
    # In an export, the ids of earlier exchanges that its run needs, but that are not its turns.
    earlier: list[str] = []
    # Whether the messages that a first request repeats are part of its run, as they are in a log.
    owns_history: bool = False


class StoredBodies(Struct, kw_only=True):
    """The keys that an exchange's line has besides those of `Exchange`. See `packing.py`."""

    # The exchanges of a recording count from 0, so that a line which is missing shows.
    number: int
    # The request's white space: -1 for none, 0 for a space after `,` and `:`, or else the width
    # of its indentation; and what follows its last brace.
    indent: int = -1
    ending: str = ""
    request: Raw
    response: Raw
    # The pieces that this line defines, by name.
    pieces: dict[str, Raw] = {}


def compressed(body: bytes) -> str:
    """A body through zlib and base64. A stream repeats its framing in every event."""
    return base64.b64encode(zlib.compress(body)).decode()


def decompressed(text: str) -> bytes:
    """The reverse of `compressed`. Raises ValueError if the text is damaged."""
    try:
        return zlib.decompressobj().decompress(base64.b64decode(text), BODY_LIMIT)
    except zlib.error as error:
        raise ValueError(str(error)) from None
