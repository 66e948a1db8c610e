"""Opening a file of JSON records, and parsing one of its lines."""

import io
import json
import os
import sys
from functools import lru_cache
from typing import BinaryIO, cast

import msgspec

from shelfscope.base.encoding import encoding_of, to_text
from shelfscope.base.files import MANIFEST_LIMIT, open_regular, read_bytes
from shelfscope.base.jsontext import Record
from shelfscope.sources.cassette_files import GZIP_MAGIC

BUFFER_BYTES = 64 * 1024
# What msgspec raises for a line that it does not accept.
DECODE_ERRORS = (msgspec.MsgspecError, ValueError, RecursionError)

_OBJECT_DECODER = msgspec.json.Decoder(dict)
_START_BYTES = 512
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MOST_BYTES_CONVERTED = 16 * MANIFEST_LIMIT


def parse(line: bytes) -> Record | None:
    """The JSON object on a line, or None if the line holds anything else.

    Each line is decoded by itself, so a stray byte cannot spoil another line.
    """
    try:
        record: Record = _OBJECT_DECODER.decode(line)
    except DECODE_ERRORS:
        # msgspec is fast, but takes only UTF-8, and rejects the lone surrogates of real records.
        try:
            record = json.loads(to_text(line))
        except (ValueError, RecursionError):
            return None
    return record if type(record) is dict else None


def open_record(path: str) -> BinaryIO:
    """Open a file of records so that it can be read line by line. Raises Unreadable.

    A compressed file is expanded, and one in UTF-16 is converted. Offsets count the new bytes.
    """
    file = open_regular(path, BUFFER_BYTES)
    start = cast(io.BufferedReader, file).peek()[:_START_BYTES]
    if _is_zstandard(path, start):
        file.close()
        return _expanded(path)
    encoding = encoding_of(start)
    if start.startswith(GZIP_MAGIC) or not encoding.startswith(("utf_16", "utf_32")):
        return file
    file.close()
    status = os.stat(path)
    converted = _as_utf8(path, encoding, (status.st_mtime_ns, status.st_size))
    return io.BufferedReader(io.BytesIO(converted))


def is_compressed(path: str) -> bool:
    """Whether a file is in the Zstandard format, by its name or its start. Raises Unreadable."""
    with open_regular(path) as file:
        return _is_zstandard(path, file.read(len(_ZSTD_MAGIC)))


def _is_zstandard(path: str, start: bytes) -> bool:
    return path.endswith(".zst") or start.startswith(_ZSTD_MAGIC)


def _expanded(path: str) -> BinaryIO:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return cast(BinaryIO, zstd.open(path))


@lru_cache(maxsize=2)
def _as_utf8(path: str, encoding: str, version: tuple[int, int]) -> bytes:
    """The whole file in UTF-8. It is cached by `version`, because every fetch opens the file."""
    text = to_text(read_bytes(path, _MOST_BYTES_CONVERTED), encoding)
    # A file that is still being written may end in half a character.
    return text.removesuffix("\ufffd").encode()
