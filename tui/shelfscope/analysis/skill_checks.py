"""What is wrong inside a skill that loaded: its fields' types, and the files that it names."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple
from urllib.parse import unquote

from shelfscope.core.errors import nearest
from shelfscope.sources.files import SKILL_LIMIT, decode, line_at, read_bytes
from shelfscope.sources.findings import Finding, Severity, Unreadable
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
_PLAIN = re.compile(
    rb"---\nname: [a-z]+[-0-9][-a-z0-9]*\ndescription: [A-Za-z]+ [\w ,.;()/'-]+\n---\n"
)
_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(^[ \t]*\1|\Z)", re.DOTALL | re.MULTILINE)
_CODE = re.compile(r"`[^`\n]*`|<!--.*?-->", re.DOTALL)
_LINK = re.compile(r"\]\(<?([^\s()<>#?]+\.\w{1,8})(?:[#?][^\s)]*)?>?(?: +\"[^\"\n]*\")?\)")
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


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: "\n" * found[0].count("\n"), text)


def _named_files(text: str) -> dict[str, int]:
    """The line of each file that a link names, or that is spoken of as the skill's own."""
    named: dict[str, int] = {}
    if "](" in text:
        prose = _blanked(_CODE, _blanked(_FENCED, text))
        for link in _LINK.finditer(prose):
            named.setdefault(
                os.path.normpath(unquote(link[1])) if ":" not in link[1] else link[1],
                line_at(prose, link.start()),
            )
    if "scripts/" in text or "references/" in text or "assets/" in text:
        for number, line in enumerate(text.split("\n"), 1):
            if "s/" in line and not _AN_EXAMPLE.search(_BUNDLED.sub("", line)):
                for path in _BUNDLED.findall(line):
                    named.setdefault(path, number)
    return {path: line for path, line in named.items() if not _NOT_A_FILE.search(path)}


class _Facts(NamedTuple):
    findings: Sequence[Finding] = ()
    named: Mapping[str, int] = MappingProxyType({})
    is_plain: bool = False


@lru_cache(maxsize=32_768)
def _read(file: str, content_hash: str | None) -> _Facts:
    try:
        data = read_bytes(file, SKILL_LIMIT)
        text, plain = decode(data), bool(_PLAIN.match(data))
        matter = None if plain else read_front_matter(text, file)
    except Unreadable:
        # Loading has reported it.
        return _Facts()
    return _Facts(
        [finding for _, finding in wrong_types(matter or FrontMatter(file))],
        _named_files(text),
        plain,
    )


def is_plain(file: str, content_hash: str | None) -> bool:
    """Whether its front matter is only a name and a sentence, which every host reads alike."""
    return _read(file, content_hash).is_plain


def skill_findings(file: str, content_hash: str | None, root: str) -> Iterator[Finding]:
    """A named file may lie in the skill's folder, or in any above it as far as `root`."""
    findings, named, _ = _read(file, content_hash)
    yield from findings
    if not named:
        return
    folders = [os.path.dirname(os.path.realpath(file)), os.path.dirname(file)]
    while folders[-1].startswith(os.path.join(root, "")) and folders[-1] != os.sep:
        folders.append(os.path.dirname(folders[-1]))
    for path, line in named.items():
        if not any(os.path.exists(os.path.join(folder, path)) for folder in folders):
            fix, beside = (
                "Add the file, or correct the path.",
                os.path.dirname(os.path.join(folders[0], path)),
            )
            if os.path.isdir(beside) and os.access(beside, os.R_OK):
                for close in nearest(os.path.basename(path), os.listdir(beside), limit=1):
                    fix = f"Did you mean {close}?"
            yield Finding(
                Severity.WARNING,
                "missing-file",
                file,
                line,
                f"it names {path}, which does not exist",
                fix,
            )
