"""The lines of a recording. Released files must keep opening, so only add fields with defaults."""

import base64
import zlib

from msgspec import Struct

from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.pieces import BODY_LIMIT, Piece

FORMAT_VERSION = 1
VERSION_KEY = "shelfscope_recording"


class Header(Struct, kw_only=True):
    """The first line. `program` is the command's name and its script, with no other argument."""

    shelfscope_recording: int = FORMAT_VERSION
    id: str
    time_ms: float
    workspace: str | None = None
    program: str = ""
    answered_by: str = Answerer.PROVIDER


class Exchange(Struct, kw_only=True, omit_defaults=True):
    """One request and its response. `path` has no query, which may hold a key.

    `request` is the id of the body's piece. `pieces` are those that no earlier line has, and their
    ids count from `first_piece`. `response` is the body, through zlib and base64. `status` is 0 if
    no response came, and `broken` says why the exchange did not finish.
    """

    time_ms: float
    path: str
    # Only those that are known to hold no credential.
    headers: dict[str, str] = {}
    host: str = ""
    status: int = 0
    content_type: str = ""
    first_byte_ms: float | None = None
    duration_ms: float | None = None
    broken: str = ""
    request: int = -1
    first_piece: int = 0
    pieces: list[Piece] = []
    response: str = ""


def pack(body: bytes) -> str:
    """A streamed response repeats its framing in every event, so it is compressed."""
    return base64.b64encode(zlib.compress(body)).decode()


def unpack(packed: str) -> bytes:
    """Raises ValueError or zlib.error if it is damaged."""
    return zlib.decompressobj().decompress(base64.b64decode(packed), BODY_LIMIT)
