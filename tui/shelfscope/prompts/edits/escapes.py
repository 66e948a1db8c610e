"""Decodes the escapes of a string literal exactly, since the result is sent to a model."""

import codecs
import re

_ESCAPE = re.compile(
    r"(?P<common>\\(?:[\n\\'\"abfnrtv]|[0-7]{1,3}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}"
    r"|N\{[A-Za-z0-9 -]+\}))|\\u\{(?P<code>[0-9a-fA-F]{1,5})\}|\\(?P<other>.)"
)


def unescaped(written: str, is_python: bool) -> str:
    """What the inside of a literal stands for. Python keeps a backslash that it does not know."""

    def character(found: re.Match[str]) -> str:
        if found["common"]:
            return codecs.decode(found[0].encode(), "unicode_escape", "replace")
        if is_python:
            return found[0]
        return found["other"] or chr(int(found["code"], 16))

    # JSON and JavaScript write an emoji as two escapes.
    text = _ESCAPE.sub(character, written)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
