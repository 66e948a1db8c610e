"""What the hosts' readers of front matter share. Each host has its own fences and repairs."""

import re
from typing import NamedTuple

from shelfscope.base.files import line_at
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import Record
from shelfscope.sources.entries import Cause
from shelfscope.sources.formats.front_matter import simple_fields

_MAY_NOT_BE_TEXT = re.compile(r"\d|(true|false|null)$", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([Tt ][\d:.+Z -]+)?")
QUOTE_IT = "Put the value in quotes, or write `>` after the colon and indent the text below it."


class Yaml(NamedTuple):
    """`fields` is None if the text is not valid YAML, and `line` is then the line at fault."""

    fields: Record | None
    repeated: tuple[str, ...] = ()
    line: int = 1


class SkillText(NamedTuple):
    """A skill file as one host reads it. `dropped` says why the host does not load it."""

    name: str = ""
    description: str = ""
    dropped: Cause | None = None


def load_yaml(source: str, *, typed: bool = True, dates: bool = False) -> Yaml:
    """YAML 1.2. With `dates`, an unquoted date at the top level is not text, as in js-yaml."""
    simple = simple_fields(source.strip("\n").split("\n"))
    if simple and not any(map(_MAY_NOT_BE_TEXT.match, simple.values())):
        return Yaml(simple)

    from shelfscope.sources.formats.yaml_text import parse_yaml

    try:
        document = parse_yaml(source.replace("\r\n", "\n"), typed=typed)
    except Unreadable as error:
        return Yaml(None, line=error.line)
    if not isinstance(document.value, dict | None):
        return Yaml(None)
    fields = document.value or {}
    for key, value in fields.items():
        is_unquoted = not getattr(document.events.get((key,)), "style", True)
        if dates and is_unquoted and _DATE.fullmatch(str(value)):
            fields[key] = [value]
        if not typed and is_unquoted and value in ("null", "~", "Null", "NULL"):
            fields[key] = None
    return Yaml(fields, tuple(key for key, _ in document.repeated))


def line_of_key(text: str, key: str) -> int:
    """The line of a top-level key of the front matter, or 1."""
    found = re.search(rf"^{re.escape(key)}\s*:", text, re.MULTILINE)
    return line_at(text, found.start()) if found else 1


def drops(title: str, what: str, fix: str, line: int = 1) -> SkillText:
    """The host does not load the file, because of `what` it is or has."""
    return SkillText(dropped=Cause(f"{title} drops a file that {what}", fix, "host-drops", line))


def drops_without_front_matter(title: str, text: str) -> SkillText:
    """For a file in which the host finds no front matter."""
    if text.startswith("---"):
        return drops(title, "never closes its front matter", "Add a line `---` after its last key.")
    fix = "Make `---` the first line, followed by `name:`, `description:` and `---`."
    return drops(title, "does not start with front matter", fix)


def drops_without(title: str, key: str, text: str) -> SkillText:
    """For front matter in which `key` is missing, or is not text."""
    fix = f"Give it a `{key}:` that is text; put a number or a list in quotes."
    return drops(title, f"has no `{key}` that is text", fix, line_of_key(text, key))
