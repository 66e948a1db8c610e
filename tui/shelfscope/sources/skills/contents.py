"""What the checks need from inside a skill's file: its fields' types, and the files it names."""

from collections.abc import Iterator

from shelfscope.base.findings import Finding, Severity, Unreadable
from shelfscope.sources.formats.front_matter import FrontMatter, read_front_matter
from shelfscope.sources.formats.misspelt_keys import misspelt_keys
from shelfscope.sources.skills.doc import Contents
from shelfscope.sources.skills.named_files import named_files
from shelfscope.sources.skills.usual_keys import usual_keys

TEXT_FIELDS = (
    "name",
    "argument-hint",
    "license",
    "compatibility",
    "model",
    "when_to_use",
    "context",
    "agent",
)
_FLAGS = ("disable-model-invocation", "user-invocable")
_KNOWN_KEYS = (
    *TEXT_FIELDS, *_FLAGS, "description", "metadata", "allowed-tools", "disallowed-tools", "hooks",
    "paths", "effort", "arguments", "version", "author", "authors", "tags", "agents", "models",
)  # fmt: skip


def wrong_types(matter: FrontMatter) -> Iterator[tuple[str, Finding]]:
    """Each field that hosts read as another type than YAML gives, with its finding."""
    for key, value in matter.fields.items():
        if key in TEXT_FIELDS and isinstance(value, list | dict):
            kind = "a list" if isinstance(value, list) else "a mapping"
            wrong, fix = f"YAML reads it as {kind}, not as text", "Put the value in quotes."
        elif key in _FLAGS and str(value).lower() not in ("true", "false"):
            wrong, fix = "it is neither true nor false", "Write `true` or `false`."
        elif key == "metadata" and value and not isinstance(value, dict):
            wrong, fix = "it is not a mapping", "Write `key: value` lines, indented, below it."
        elif key == "allowed-tools" and (isinstance(value, dict) or str(value).isdecimal()):
            wrong, fix = "it is neither text nor a list", "Write the tools' names."
        else:
            continue
        message = f"`{key}` has the wrong type: {wrong}, and a strict host refuses the skill"
        place = matter.file, matter.lines[key]
        yield key, Finding(Severity.WARNING, "wrong-type", *place, message, fix, subject=(key,))


def contents_of(file: str, data: bytes, text: str) -> Contents:
    """`text` is `data` decoded."""
    try:
        matter = read_front_matter(text, file)
    except Unreadable:
        # Loading the skill reports this error.
        matter = None
    findings = tuple(finding for _, finding in wrong_types(matter)) if matter else ()
    if matter:
        lines = matter.lines
        findings += (*misspelt_keys(matter.fields, _KNOWN_KEYS, file, lambda k: lines.get(k, 1)),)
    is_usual = bool(matter and usual_keys(data)) and not findings
    return Contents(findings, tuple(named_files(text).items()), is_usual)
