"""How Claude Code reads a skill, a command or an agent. It drops almost nothing."""

import json
import re
import unicodedata
from typing import NamedTuple

from shelfscope.base.files import MANIFEST_LIMIT, read_bytes
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import Record, text_of
from shelfscope.base.text import first_line
from shelfscope.hosts.claude_code.settings import TITLE
from shelfscope.hosts.decoding import as_utf8, without_mark
from shelfscope.hosts.front_matter import QUOTE_IT, line_of_key, load_yaml
from shelfscope.sources.entries import Cause

_FENCES = re.compile(r"---\s*\n((?:[^-]+|-(?!--))*+)---\s*\n?")
_NEEDS_QUOTES = re.compile(
    r"^([\w-]+):[ \t]+(?![\"'].*[\"']\s*$)(.*(?:: |[{}\[\]*&#!|>%@`]).*?)\r?$", re.MULTILINE
)
MOST_BYTES = 1_000_000

_NO_FAULT = Cause()


class Markdown(NamedTuple):
    """`text` is what the listing would say.

    `is_described` is false if that is only a first line. `hiding_line` is the line of a key that
    can hide it, or 0.
    """

    fields: Record
    text: str = ""
    is_described: bool = False
    size: int = 0
    hiding_line: int = 0
    fault: Cause = Cause()
    rest_of_line: str = ""


def split(text: str) -> tuple[Record | None, str]:
    """The front matter's fields, or None if they are lost, and the body."""
    fenced = _FENCES.match(text)
    if not fenced:
        return {}, text
    fields = load_yaml(fenced[1]).fields
    if fields is None:
        quoted = _NEEDS_QUOTES.sub(
            lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", fenced[1]
        )
        fields = load_yaml(re.sub(r"(?m)^\t+", "  ", quoted)).fields
    return fields, text[fenced.end() :]


def scalar(value: object) -> str:
    """As JavaScript prints a text, a number or a truth value. Anything else is empty."""
    if isinstance(value, (bool, int, float)):
        return json.dumps(value).removesuffix(".0")
    return text_of(value)


def _printable(text: str) -> str:
    if not text.isprintable():
        hidden = ("Cc", "Cf", "Zl", "Zp")
        text = re.sub(
            "\0+", " ", "".join("\0" if unicodedata.category(c) in hidden else c for c in text)
        )
    return text.replace("<", "&lt;").replace(">", "&gt;")


def read_document(path: str) -> Markdown | None:
    """None if the file cannot be read."""
    try:
        data = read_bytes(path, MANIFEST_LIMIT)
    except Unreadable:
        return None
    text = without_mark(as_utf8(data))
    parsed, body = split(text)
    fields = parsed or {}
    description, fault = scalar(fields.get("description")).strip(), _NO_FAULT
    when = scalar(fields.get("when_to_use"))
    is_described, rest = bool(description or when), ""
    if not description:
        description = re.sub(r"^#+\s+", "", first_line(body)) or "Skill"
        if len(description) > 100:
            description, rest = description[:97] + "...", description[97:]
        fault = Cause(
            f"{TITLE} finds no description, and uses its first line", "Give it a `description:`."
        )
    if parsed is None:
        fault = Cause(f"{TITLE} cannot parse its front matter, and uses its first line", QUOTE_IT)
    if when:
        description += f" - {when}"
    key = "disable-model-invocation" if "disable-model-invocation" in fields else "paths"
    line = line_of_key(text, key) if key in fields else 0
    return Markdown(fields, _printable(description), is_described, len(data), line, fault, rest)
