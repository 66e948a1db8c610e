"""Telling from a file's bytes that it cannot hold a text, which is far quicker than reading it.

It is for files of JSON in which each word of a run is written in one piece. That is true of the
hosts' transcripts, but not of a streamed or a compressed response.
"""

import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

from shelfscope.base.encoding import first_line_not_utf8, to_text
from shelfscope.base.files import MIB, open_regular
from shelfscope.runs.jsonl import LINE_LIMIT
from shelfscope.runs.record_lines import is_compressed

# A space in the text that is searched for matches one or more of these.
BLANK = "[ \t\r\n\N{NO-BREAK SPACE}]"
# Those characters as JSON writes them, at any depth of JSON inside a string.
_WRITTEN_BLANKS = rb"(?: |\xc2\xa0|\\+(?:[trn]|u00(?:09|0a|0d|20|a0)))+"
_CHUNK_BYTES = MIB
_ASCII = bytes(range(128))
# ASCII letters and digits with any single spaces or hyphens between them, or else characters
# outside ASCII. Other marks are left out: JSON escapes some, and readers put others between texts.
_WORD = re.compile("[a-z0-9]+(?:[ -][a-z0-9]+)*|[^\0-\x7f\xa0\ud800-\udfff\ufeff\ufffd]+")
_ESCAPE = re.compile(rb"\\u([0-9a-f]{4})")
_PART_OF_ESCAPE = re.compile(r"[\\u0-9a-fA-F]")
# Words that readers put in a call, although its record does not have them.
_ADDED_BY_READERS = "exec_command cmd mcp input prompt null"


def may_hold(file: str, text: str, pause: Callable[[], None] = lambda: None) -> bool:
    """False only if no string in `file` can hold `text`, ignoring case.

    Raises Unreadable or an OSError.
    """
    missing = {word for word in _WORD.findall(text.casefold()) if word not in _ADDED_BY_READERS}
    if not missing or is_compressed(file):
        return True
    with open_regular(file) as opened:
        for chunk in _chunks(opened):
            pause()
            missing = _not_in(chunk, missing)
            if not missing:
                return True
    return False


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    """The file in pieces that end with a line. A longer line than the limit is never read."""
    while chunk := file.read(_CHUNK_BYTES):
        yield chunk + file.readline(LINE_LIMIT)


def _not_in(chunk: bytes, words: set[str]) -> set[str]:
    """Those of the case-folded `words` that the chunk certainly lacks.

    A character is written in one of three ways: in ASCII, in UTF-8, or as an escape. A word is
    either written wholly in one of them, or has characters in more than one.
    """
    lowered = chunk.lower()
    words = {word for word in words if not (word.isascii() and _has_words(lowered, word))}
    if not words or not _is_utf8(chunk):
        return set()
    raw = "" if chunk.isascii() else to_text(chunk.translate(None, _ASCII), "utf_8")
    code_units = bytes.fromhex(to_text(b"".join(_ESCAPE.findall(lowered)), "ascii"))
    escaped = to_text(code_units, "utf_16_be")
    if _PART_OF_ESCAPE.search(escaped):
        # It may spell a further escape, in JSON that is inside a string. No usual writer does so.
        return set()
    raw = raw.casefold()
    escaped = escaped.casefold()
    return {word for word in words if not _may_be_spelled(word, raw, escaped)}


def _has_words(chunk: bytes, words: str) -> bool:
    """Whether the chunk has these ASCII words in a row, with any white space between them."""
    if words.encode() in chunk:
        return True
    each = words.encode().split()
    if len(each) == 1 or not all(word in chunk for word in each):
        return False
    return bool(re.search(_WRITTEN_BLANKS.join(each), chunk))


def _may_be_spelled(word: str, raw: str, escaped: str) -> bool:
    """Whether a word that is not there in plain ASCII may use these other characters."""
    has_raw = any(character in raw for character in word)
    has_escaped = any(character in escaped for character in word)
    if word.isascii():
        # Some letters fold to ASCII, as ß does to ss, and any letter may be escaped.
        return has_raw or has_escaped
    return word in raw or word in escaped or (has_raw and has_escaped)


def _is_utf8(chunk: bytes) -> bool:
    # UTF-16 has NULs, and may otherwise pass for ASCII.
    return b"\0" not in chunk and (chunk.isascii() or first_line_not_utf8(chunk) is None)
