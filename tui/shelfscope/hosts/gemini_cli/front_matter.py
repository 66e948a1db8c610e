"""How Gemini CLI reads a skill: as YAML, and failing that line by line."""

import re

from shelfscope.base.files import MANIFEST_LIMIT, read_bytes
from shelfscope.base.findings import Unreadable
from shelfscope.hosts.decoding import by_its_mark
from shelfscope.hosts.front_matter import (
    SkillText,
    drops_without,
    drops_without_front_matter,
    load_yaml,
)
from shelfscope.hosts.gemini_cli.settings import TITLE

FENCES = re.compile(r"---[ \t]*\r?\n(.*+(?:\n.*+)*?)\n---[ \t]*(?:\r?\n|\Z)")
_KEY = re.compile(r"([ \t]*)([\w-]+)[ \t]*:(.*)")


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def _line_by_line(source: str) -> dict[str, str]:
    fields: dict[str, list[str]] = {}
    indent = None
    for line in source.splitlines():
        pair = _KEY.match(line)
        key = pair[2].lower() if pair else ""
        if pair and key in ("name", "description"):
            fields[key] = [pair[3].strip()]
            indent = len(pair[1]) if key == "description" else None
        elif (
            indent is None
            or not line.strip()
            or line.lstrip()[0] == "#"
            or (pair and len(pair[1]) <= indent)
        ):
            indent = None
        else:
            fields["description"].append(line.strip())
    kept = {
        key: [p for p in pieces if p and not re.fullmatch("[>|][-+]?", p)]
        for key, pieces in fields.items()
    }
    return {key: _unquoted(" ".join(pieces)) for key, pieces in kept.items()}


def read_skill_text(path: str) -> SkillText | None:
    """None if the file cannot be read."""
    try:
        data = read_bytes(path, MANIFEST_LIMIT)
    except Unreadable:
        return None
    text = by_its_mark(data)
    fenced = FENCES.match(text)
    if not fenced:
        return drops_without_front_matter(TITLE, text)
    yaml = load_yaml(fenced[1] + "\n", dates=True)
    fields = yaml.fields or {}
    if yaml.repeated or not all(
        isinstance(fields.get(key), str) for key in ("name", "description")
    ):
        fields = _line_by_line(fenced[1])
    for key in ("description", "name"):
        if key not in fields:
            return drops_without(TITLE, key, text)
    return SkillText(
        re.sub(r'[:\\/<>*?"|]', "-", fields["name"]),
        re.sub(r"\n\n\n+", "\n\n", fields["description"]),
    )
