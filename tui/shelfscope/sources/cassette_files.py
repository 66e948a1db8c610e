"""Recognises a VCR cassette by its start, so that other YAML files need not be parsed."""

import re
import zlib

from shelfscope.base.encoding import to_text
from shelfscope.base.files import open_regular
from shelfscope.base.findings import Unreadable

GZIP_MAGIC = b"\x1f\x8b"

_START_BYTES = 4096
_KEY = r"""["']?(?:http_)?interactions["']?"""
# The list of interactions is empty, or its first item starts as recorders write it.
_FIRST_ITEM = r"-\s+(?:&\w+\s+)?(?:request:|response:|recorded_at:|id: \d+\s+request:)"
_YAML = re.compile(rf"^{_KEY}:\s*+(?:#.*+\s*+)*+(?:\[\]|{_FIRST_ITEM})", re.MULTILINE)
_JSON = re.compile(
    rf'\s*\{{[^\[{{]*{_KEY}\s*:\s*\[\s*(?:\]|\{{\s*"(?:request|response|recorded_at)"\s*:)'
)
# LangChain's serializer writes a list of requests, and then a list of responses.
_TWO_LISTS = re.compile(r"requests:\s*- body:")


def is_cassette(file: str) -> bool:
    """Whether a file is a cassette. Only its start is read."""
    try:
        with open_regular(file) as opened:
            return starts_as_cassette(opened.read(_START_BYTES))
    except (Unreadable, OSError):
        return False


def starts_as_cassette(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a cassette. It may be compressed with gzip."""
    if start.startswith(GZIP_MAGIC):
        try:
            start = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(start, _START_BYTES)
        except zlib.error:
            return False
    text = to_text(start[:_START_BYTES]).replace("\r", "\n")
    has_list = "interactions" in text and (_YAML.search(text) or _JSON.match(text))
    return bool(has_list or _TWO_LISTS.match(text))
