"""What is wrong inside a skill that loaded: its fields' types, and the files that it names."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from types import MappingProxyType
from typing import NamedTuple

from shelfscope.analysis.usual_skills import usual_keys
from shelfscope.core.errors import nearest
from shelfscope.sources.files import SKILL_LIMIT, decode, line_at, read_bytes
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

# Each costs a pass over the text.
_MOST_NAMED = 1000
_FENCED = re.compile(r"\n[ \t]*(`{3,}|~{3,})(?:.*\n)*?(?:[ \t]*\1|.*\Z)")
_CODE = re.compile(r"`[^`\n]*`")
_LINK = re.compile(r"\]\(<?([^\s()<>#?]+\.\w{1,8})(?:[#?][^\s)]*)?>?(?: +\"[^\"\n]*\")?\)")
# It starts with the slash, because a search for one fixed character is by far the quickest.
_BUNDLES = re.compile(r"/(?:(?<=scripts/)|(?<=references/)|(?<=assets/))")

_BUNDLED = re.compile(
    r"(?:(?<![\w/.$}>~-])(?:\./)?|(?:SKILL_DIR\}?|\{baseDir\})/)"
    r"((?:scripts|references|assets)/[\w./-]+\.[A-Za-z]\w{0,7})(?![\w*{<\[-])"
)
_NOT_A_FILE = re.compile(
    r"^[\w+.-]+:|^[/~]|^www\.|[{}$*\[\]]|\.\.\.|path/to|(^|/)(your|my)[-_]", re.IGNORECASE
)
_AN_EXAMPLE = re.compile(
    r"\b(examples?|e\.g\.|for instance|such as|create|creates|write|writes|save|generates?)\b",
    re.IGNORECASE,
)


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


def _line_around(text: str, position: int) -> tuple[int, int]:
    end = text.find("\n", position)
    return text.rfind("\n", 0, position) + 1, len(text) if end < 0 else end


def _linked_files(text: str) -> Iterator[tuple[str, int]]:
    """A link in code or in a comment is none."""
    links = [link for link in _LINK.finditer(text) if not _NOT_A_FILE.search(link[1])][:_MOST_NAMED]
    fenced = [found.span() for found in _FENCED.finditer(text)] if links else []
    for link in links:
        at = link.start()
        code = (found.span() for found in _CODE.finditer(text, *_line_around(text, at)))
        if any(start <= at < end for start, end in (*fenced, *code)):
            continue
        if text.rfind("<!--", 0, at) <= text.rfind("-->", 0, at) or text.find("-->", at) < 0:
            from urllib.parse import unquote

            yield os.path.normpath(unquote(link[1])), line_at(text, at)


def _bundled_files(text: str) -> Iterator[tuple[str, int]]:
    mentions = islice(_BUNDLES.finditer(text), _MOST_NAMED)
    lines = [_line_around(text, found.start()) for found in mentions]
    for start, end in dict.fromkeys(lines):
        line = text[start:end]
        if not _AN_EXAMPLE.search(_BUNDLED.sub("", line)):
            for path in _BUNDLED.findall(line):
                yield path, line_at(text, start)


def _named_files(text: str) -> dict[str, int]:
    """The line of each file that a link names, or that is spoken of as the skill's own."""
    named: dict[str, int] = {}
    for path, line in (*_linked_files(text), *_bundled_files(text)):
        if not _NOT_A_FILE.search(path):
            named.setdefault(path, line)
    return named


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
    return _Facts(findings, _named_files(text), bool(keys) and not findings)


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
