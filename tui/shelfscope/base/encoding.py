"""Turning the bytes of a file into text, however an editor or a shell saved it.

Everything that shelfscope reads for itself is decoded here. How a host decodes the same bytes is
in `hosts/decoding.py`.
"""

from shelfscope.base.findings import Unreadable

UTF8 = "utf_8"
SAVE_AS_UTF8 = 'Save it as UTF-8 (in most editors: "Save with encoding").'

_SAMPLE_BYTES = 4096
# Offered every encoding, the library takes `café` for UTF-16 and `naïve €5` for a Baltic code
# page. So it is offered what Windows writes, and unmarked UTF-16 only for bytes that have NULs.
_WITHOUT_NULS = ["utf_16", "utf_32", "cp1252"]
_WITH_NULS = ["utf_16", "utf_16_le", "utf_16_be"]


def encoding_of(data: bytes) -> str:
    """Python's name for the encoding of `data`, which may be only the start of a file."""
    if _has_nuls_between_characters(data):
        # The sample ends with the code unit that holds the last NUL, and so splits no character.
        last_nul = data.rfind(b"\0", 0, min(_SAMPLE_BYTES, len(data) // 2 * 2))
        data, offered = data[: last_nul // 2 * 2 + 2], _WITH_NULS
    elif _is_mostly_utf8(data):
        return UTF8
    else:
        offered = _WITHOUT_NULS

    # The import takes 50 ms, which files in UTF-8 never pay.
    from charset_normalizer import from_bytes

    # Code and JSON look like noise to the library, so no amount of noise rules an encoding out.
    best = from_bytes(data, cp_isolation=offered, threshold=float("inf")).best()
    return best.encoding if best else "ascii"


def _has_nuls_between_characters(data: bytes) -> bool:
    """Whether NULs recur as in UTF-16. A database or a damaged file has long runs of them."""
    sample = data[:_SAMPLE_BYTES]
    return sample.count(0) > 1 + len(sample) // 100 and b"\0\0\0" not in sample


def _is_mostly_utf8(data: bytes) -> bool:
    """Whether stray bytes, if there are any, do not outnumber the valid non-ASCII characters."""
    if data.isascii():
        return True
    valid = data.decode(errors="ignore")
    stray_bytes = len(data) - len(valid.encode())
    return stray_bytes <= len(valid) - len(valid.encode("ascii", "ignore"))


def to_text(data: bytes, encoding: str | None = None) -> str:
    """The characters of `data`, with no byte-order mark. A byte that makes none becomes U+FFFD."""
    encoding = encoding or encoding_of(data)
    return data.decode("utf_8_sig" if encoding == UTF8 else encoding, "replace")


def decode(data: bytes) -> str:
    """The text of a file, with LF for every line end. Raises Unreadable if it is not text."""
    encoding = encoding_of(data)
    text = to_text(data, encoding)
    if encoding != UTF8 and "\0" in text:
        raise Unreadable("not-utf8", "it is not text", SAVE_AS_UTF8)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def first_line_not_utf8(data: bytes) -> int | None:
    """The line at which a program that takes only UTF-8 would stumble, or None if it would not."""
    if _has_nuls_between_characters(data):
        return 1
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return data.count(b"\n", 0, error.start) + 1
    return None
