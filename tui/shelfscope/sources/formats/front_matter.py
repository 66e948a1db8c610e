"""A skill's front matter, read as its author meant it, with a warning where a host would differ."""

import re
from collections.abc import Iterable
from itertools import count
from typing import Any

from shelfscope.base.files import line_at
from shelfscope.base.findings import Finding, Severity, Unreadable

_OPEN = re.compile(r"\s*^---[^\S\n]*$\n?", re.MULTILINE)
_CLOSE = re.compile(r"\n(---|\.\.\.)[^\S\n]*$", re.MULTILINE)
_KEY = re.compile(r"""["']?(\w[\w.-]*)["']?[^\S\n]*:""")
_PLAIN_KEY = re.compile(r"[a-z][a-z_-]{0,63}")
_BLOCK_MARK = re.compile(r"\A[>|][-+]?\s")
_QUOTE = "Put the value in quotes, or write `>` after the colon and indent the text below it."


class FrontMatter:
    """The fields as they were written, and the line of each."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.fields: dict[str, Any] = {}
        self.lines: dict[str, int] = {}
        self.warnings: list[Finding] = []

    def warn(self, code: str, line: int, message: str, fix: str, *subject: str) -> None:
        self.warnings.append(
            Finding(Severity.WARNING, code, self.file, line, message, fix, subject=subject)
        )

    def text(self, key: str) -> str:
        """A field's text with runs of white space collapsed; empty if it is absent or not text."""
        value = self.fields.get(key)
        return " ".join(value.split()) if isinstance(value, str) else ""


def read_front_matter(text: str, file: str) -> FrontMatter | None:
    """None if the text does not start with any."""
    opened = _OPEN.match(text)
    if not opened:
        return None
    first = line_at(text, opened.end())
    closed = _CLOSE.search(text, opened.end() - 1)
    if not closed:
        raise _unclosed(line_at(text, text.index("---")))
    matter = FrontMatter(file)
    if first > 2:
        message = "blank lines stand above the front matter, so strict hosts do not see it"
        matter.warn("text-above-front-matter", 1, message, "Make `---` the first line.")
    source = text[opened.end() : closed.start(1)]
    if not _take_plain(matter, source, first) and (problem := _take(matter, source, first)):
        _take_each_key(matter, source, first, problem)
    return matter


def _unclosed(line: int) -> Unreadable:
    message = "the front matter that opens here is never closed"
    return Unreadable(
        "unclosed-front-matter", message, "Add a line `---` after its last key.", line
    )


def _take_plain(matter: FrontMatter, source: str, first: int) -> bool:
    fields = simple_fields(source.split("\n")[:-1])
    if fields is not None:
        matter.fields, matter.lines = fields, dict(zip(fields, count(first), strict=False))
    return fields is not None


def simple_fields(lines: Iterable[str]) -> dict[str, Any] | None:
    """Most front matter is lines of `key: words`, which need no parser, nor its import."""
    fields = {}
    for line in lines:
        key, _, written = line.partition(": ")
        value = simple_value(written.strip(" "))
        if value is None or key in fields or not _PLAIN_KEY.fullmatch(key):
            return None
        fields[key] = value
    return fields


def simple_value(written: str) -> str | None:
    """Plain words, or words in quotes with no escape. None for anything else."""
    start = written[:1]
    if not written.isprintable():
        return None
    if start in ("'", '"'):
        is_closed = written.find(start, 1) == len(written) - 1
        return written[1:-1] if is_closed and "\\" not in written else None
    is_plain = start.isalnum() and ": " not in written and " #" not in written
    return written if is_plain and not written.endswith(":") else None


def _take(matter: FrontMatter, source: str, first: int) -> Unreadable | None:
    """Add the fields of `source`, which starts at line `first`; or say why it is not YAML."""
    from shelfscope.sources.formats.yaml_text import parse_yaml

    try:
        document = parse_yaml(source, typed=False)
    except Unreadable as error:
        error.line += first - 1
        if error.code != "bad-yaml":
            raise
        return error
    if not isinstance(document.value, dict):
        message = "it is not valid YAML: a key needs a plain space after its colon"
        return Unreadable("bad-yaml", message, _QUOTE, first) if document.value else None
    if event := document.events.get(("description",)):
        line = first + event.start_mark.line
        value, tag = document.value["description"], getattr(event, "tag", None) or ""
        if not isinstance(value, str) or tag.startswith("!"):
            message = "YAML reads the description as a list, a mapping or a tag, not as text"
            return Unreadable("bad-yaml", message, _QUOTE, line)
    for code, line, message, fix, subject in document.losses:
        matter.warn(code, first + line - 1, message, fix, *subject)
    for key, line in document.repeated:
        _warn_repeated(matter, key, first + line - 1)
    for key, value in document.value.items():
        event = document.events.get((key,))
        _set(matter, key, value, first + (event.start_mark.line if event else 0))
    return None


def _set(matter: FrontMatter, key: str, value: object, line: int) -> None:
    if key in matter.fields:
        _warn_repeated(matter, key, line)
    matter.fields[key], matter.lines[key] = value, line


def _warn_repeated(matter: FrontMatter, key: str, line: int) -> None:
    message = f"the key {key!r} is given twice; the last is used, and strict hosts drop the skill"
    matter.warn("repeated-key", line, message, "Keep one of them.", key)


def _take_each_key(matter: FrontMatter, source: str, first: int, problem: Unreadable) -> None:
    """Read each top-level key on its own, and take the value of one that is not YAML as written."""
    blocks: list[tuple[int, list[str]]] = []
    in_gap = False
    for number, line in enumerate(source.split("\n"), first):
        if _KEY.match(line) or not blocks:
            blocks.append((number, [line]))
        elif in_gap and line[:1].strip() and not line.startswith(("#", "- ")):
            # Prose after a blank line is the body: what closed this was a rule further down.
            raise _unclosed(first - 1)
        else:
            blocks[-1][1].append(line)
        in_gap = not line.strip() or line.startswith("#")
    has_bad_key = False
    for number, lines in blocks:
        block = "\n".join(lines)
        if (error := _take(matter, block, number)) and (key := _KEY.match(block)):
            has_bad_key = True
            kept = "\n".join(line for line in lines if not line.startswith("#"))
            value = _BLOCK_MARK.sub("", kept[key.end() :].strip())
            _set(matter, key[1], value, number)
            why, fix = _explain(error, value)
            matter.warn("lenient-yaml", number, _lenient(f"`{key[1]}`", why), fix, key[1])
    if not has_bad_key:
        message = _lenient("the front matter", problem.message)
        matter.warn("lenient-yaml", problem.line, message, problem.fix)


def _explain(error: Unreadable, value: str) -> tuple[str, str]:
    """Why one key's value is not valid YAML, and the fix."""
    from shelfscope.sources.formats.yaml_text import YamlSyntaxError

    if not isinstance(error, YamlSyntaxError):
        return error.message, error.fix
    if error.character == ":" and ": " in value:
        return "it is not valid YAML: it holds an unquoted colon and space", _QUOTE
    return error.message, error.known_fix or _QUOTE


def _lenient(what: str, why: str) -> str:
    return f"{what} is read as written, but strict hosts drop the skill, because {why}"
