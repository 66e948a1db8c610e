"""What is wrong inside a skill that loaded: its fields' types, and the files that it names."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

from shelfscope.analysis.named_files import named_files
from shelfscope.analysis.usual_skills import usual_keys
from shelfscope.core.errors import nearest
from shelfscope.sources.files import SKILL_LIMIT, decode, read_bytes
from shelfscope.sources.findings import Finding, Severity, Unreadable, as_prefix
from shelfscope.sources.frontmatter import FrontMatter, read_front_matter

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
        yield (
            key,
            Finding(Severity.WARNING, "wrong-type", matter.file, matter.lines[key], message, fix),
        )


class _Facts(NamedTuple):
    findings: Sequence[Finding] = ()
    named: Mapping[str, int] = MappingProxyType({})
    is_usual: bool = False


@lru_cache(maxsize=32_768)
def _read(file: str, content_hash: str | None) -> _Facts:
    try:
        data = read_bytes(file, SKILL_LIMIT)
        text, keys = decode(data), usual_keys(data)
        has_only_texts = keys == ["name", "description"]
        matter = None if has_only_texts else read_front_matter(text, file)
    except Unreadable:
        # Loading has reported it.
        return _Facts()
    findings = [finding for _, finding in wrong_types(matter)] if matter else []
    return _Facts(findings, named_files(text), bool(keys) and not findings)


def is_usual(file: str, content_hash: str | None) -> bool:
    """Whether every host reads the skill alike, provided that it loaded with no finding."""
    return _read(file, content_hash).is_usual


def skill_findings(file: str, content_hash: str | None, root: str) -> Iterator[Finding]:
    """A named file may lie in the skill's folder, or in any above it as far as `root`."""
    findings, named, _ = _read(file, content_hash)
    yield from findings
    if not named:
        return
    folders = [os.path.dirname(file)]
    while folders[-1].startswith(as_prefix(root)) and folders[-1] != os.sep:
        folders.append(os.path.dirname(folders[-1]))
    if os.path.islink(file):
        folders.insert(0, os.path.dirname(os.path.realpath(file)))
    for path, line in named.items():
        if not any(os.path.exists(as_prefix(folder) + path) for folder in folders):
            message = f"it names {path}, which does not exist"
            fix = _fix_for_missing(as_prefix(folders[0]) + path)
            yield Finding(Severity.WARNING, "missing-file", file, line, message, fix)


def _fix_for_missing(path: str) -> str:
    folder, name = os.path.split(path)
    if os.path.isdir(folder) and os.access(folder, os.R_OK):
        for close in nearest(name, os.listdir(folder), limit=1):
            return f"Did you mean {close}?"
    return "Add the file, or correct the path."
