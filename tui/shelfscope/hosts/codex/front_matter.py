"""How Codex reads a skill. It is strict, but repairs an unquoted colon."""

import re

from shelfscope.base.files import MANIFEST_LIMIT, read_bytes
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import text_of
from shelfscope.hosts.codex.settings import TITLE
from shelfscope.hosts.decoding import as_utf8, why_not_plain_utf8
from shelfscope.hosts.front_matter import (
    QUOTE_IT,
    SkillText,
    Yaml,
    drops,
    drops_without,
    drops_without_front_matter,
    line_of_key,
    load_yaml,
)

_FENCES = re.compile(r"[ \t]*---[ \t]*\r?\n((?:.*\n)*?)[ \t]*---[ \t]*\r?$", re.MULTILINE)
_PAIR = re.compile(r"^(\s*[^\s:#][^:\n]*:)[ \t]+([^'\"|>\s].*?)(?:[ \t]+#.*)?\r?$", re.MULTILINE)
_LONGEST_NAME = 64

_TEXT_OR_NULL = (str, type(None))


def _repaired(line: re.Match[str]) -> str:
    value = line[2].rstrip()
    is_odd = value[0] in "[{@`" and load_yaml(f"key: {value}").fields is None
    if is_odd or re.search(r":\s", value):
        return f"{line[1]} '" + value.replace("'", "''") + "'"
    return line[0]


def _is_sound(yaml: Yaml) -> bool:
    fields = yaml.fields
    if fields is None or "name" in yaml.repeated or "description" in yaml.repeated:
        return False
    return (
        isinstance(fields.get("name", ""), _TEXT_OR_NULL)
        and isinstance(fields.get("description", ""), _TEXT_OR_NULL)
        and isinstance(fields.get("metadata") or {}, dict)
    )


def read_skill_text(path: str) -> SkillText | None:
    """None if the file cannot be read. An empty name stands for the folder's."""
    try:
        data = read_bytes(path, MANIFEST_LIMIT)
    except Unreadable:
        return None
    if cause := why_not_plain_utf8(TITLE, data):
        return SkillText(dropped=cause)
    text = as_utf8(data)
    fenced = _FENCES.match(text)
    if not fenced:
        return drops_without_front_matter(TITLE, text)
    yaml = first = load_yaml(fenced[1], typed=False)
    if not _is_sound(yaml):
        yaml = load_yaml(_PAIR.sub(_repaired, fenced[1]), typed=False)
        if first.repeated and not _is_sound(yaml):
            return drops(TITLE, f"gives `{first.repeated[0]}` twice", "Keep one of them.")
        if not _is_sound(yaml):
            return drops(TITLE, "has front matter that it cannot parse", QUOTE_IT, first.line + 1)
    fields = yaml.fields or {}
    name = " ".join(text_of(fields.get("name")).split())
    description = " ".join(text_of(fields.get("description")).split())
    if not description:
        return drops_without(TITLE, "description", text)
    if len(name) > _LONGEST_NAME:
        return drops(
            TITLE,
            f"has a name of over {_LONGEST_NAME} characters",
            "Shorten it.",
            line_of_key(text, "name"),
        )
    return SkillText(name, description)
