"""Knowing at a glance the front matter that every host reads alike, as most front matter is."""

import re

from shelfscope.base.encoding import first_line_not_utf8

_MOST_BYTES = 500_000
# No host hides or drops a skill for one of these keys, if its value has the right type.
_HARMLESS = {
    "name", "description", "license", "compatibility", "metadata", "allowed-tools", "version",
    "author", "tags", "argument-hint", "model",
}  # fmt: skip
_KEY = re.compile(r"\n(?![ \n]|- )([^:\n]*)")
# Neither can be taken for a number, a date or a truth value.
_NAME = re.compile(r"\nname: (?!true\n|false\n|null\n)[a-z][-a-z0-9]*\n")
_DESCRIPTION = re.compile(r"""\ndescription: (?:[>|]-?\n +|["'])?[A-Za-z][^\s:]* \w""")
_TAG_OR_ANCHOR = re.compile(r"[ \[,]!|[\[,]&| &(?! )")


def _is_odd(source: str) -> bool:
    """Hosts differ on a fence inside a value, on tabs and line ends, and on tags and anchors."""
    if "---" in source or "\t" in source or "\r" in source:
        return True
    return ("!" in source or "&" in source) and bool(_TAG_OR_ANCHOR.search(source))


def usual_keys(data: bytes) -> list[str]:
    """The keys of a skill file's front matter, or none if anything about it is unusual."""
    end = data.find(b"\n---\n")
    if not data.startswith(b"---\n") or end < 0 or len(data) > _MOST_BYTES:
        return []
    if first_line_not_utf8(data):
        return []
    source = data[3 : end + 1].decode()
    keys = _KEY.findall(source.rstrip("\n"))
    is_usual = (
        _HARMLESS.issuperset(keys)
        and _NAME.search(source)
        and _DESCRIPTION.search(source)
        and not _is_odd(source)
    )
    return keys if is_usual else []
