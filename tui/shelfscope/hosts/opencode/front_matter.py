"""How OpenCode reads a skill. It repairs an unquoted colon, and nothing else."""

import re

from shelfscope.base.files import MANIFEST_LIMIT, read_bytes
from shelfscope.base.findings import Unreadable
from shelfscope.hosts.decoding import as_utf8, has_mark, without_mark
from shelfscope.hosts.front_matter import (
    QUOTE_IT,
    SkillText,
    Yaml,
    drops,
    drops_without,
    drops_without_front_matter,
    load_yaml,
)
from shelfscope.hosts.opencode.settings import TITLE

_FENCES = re.compile(r"---(?:yaml|json)?[ \t]*\r?\n((?:(?!---).+\n?|\n)*+)")
_WITH_COLON = re.compile(r"^([A-Za-z_]\w*)[ \t]*:[ \t]*([^\"'\s].*:.*?)[ \t]*\r?$", re.MULTILINE)
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f]")


def fields_of(text: str) -> Yaml | None:
    """None if the text has no front matter."""
    fenced = _FENCES.match(without_mark(text))
    if not fenced:
        return None
    if _CONTROL.search(fenced[1]):
        return Yaml(None)
    source = re.sub(r"(?m)^\t+", "  ", fenced[1]) if "\t" in fenced[1] else fenced[1]
    yaml = load_yaml(source, dates=True)
    # The repair looks at the text with its byte-order mark, and so finds no front matter there.
    if yaml.fields is None and not has_mark(text):
        repaired = load_yaml(_WITH_COLON.sub(r"\1: |-\n  \2", source), dates=True)
        yaml = repaired._replace(line=yaml.line)
    return yaml


def body_of(text: str) -> str:
    """What follows the front matter."""
    text = without_mark(text)
    fenced = _FENCES.match(text)
    return text[fenced.end() + len("---") if fenced else 0 :].strip()


def read_skill_text(path: str) -> SkillText | None:
    """None if the file cannot be read."""
    try:
        text = as_utf8(read_bytes(path, MANIFEST_LIMIT))
    except Unreadable:
        return None
    yaml = fields_of(text)
    if yaml is None:
        return drops_without_front_matter(TITLE, text)
    if yaml.fields is None:
        return drops(TITLE, "has front matter that it cannot parse", QUOTE_IT, yaml.line + 1)
    if yaml.repeated:
        return drops(TITLE, f"gives `{yaml.repeated[0]}` twice", "Keep one of them.")
    name, description = yaml.fields.get("name"), yaml.fields.get("description")
    if not isinstance(name, str):
        return drops_without(TITLE, "name", text)
    if not isinstance(description, str):
        # With no such key at all it still loads, unlisted, and can take the name from another.
        return drops_without(TITLE, "description", text)._replace(
            name="" if "description" in yaml.fields else name
        )
    return SkillText(name, description)
