"""A finding: a problem in a file, and how to fix it."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from shelfscope.base.text import HIDDEN, count, one_line, visible


class Severity(StrEnum):
    """Worst first."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


_RANK = {severity: rank for rank, severity in enumerate(Severity)}

_PLAIN_ASCII = bytes([9, 10, 13, *range(32, 127)])


class Finding(NamedTuple):
    """`code` is stable and listed in docs/findings.md. `pointer` is a JSON pointer into `file`.

    `subject` tells it from others with the same code in the same file: the names, keys or paths
    that it is about, with no line number or count. Baselines know a finding by file, code and
    subject, so the message can be reworded. `size` measures a finding that can grow, such as the
    length of a description that is too long, and is 0 for any other.
    """

    severity: Severity
    code: str
    file: str
    line: int
    message: str
    fix: str
    pointer: str | None = None
    subject: tuple[str, ...] = ()
    size: int = 0

    def to_json(self, base: str) -> dict[str, object]:
        """Its file is named from the folder `base`."""
        keys = ("severity", "code", "file", "line", "message", "fix", "pointer")
        return {key: getattr(self, key) for key in keys} | {"file": shown(self.file, base)}


class Unreadable(Exception):
    """A file cannot be used. The caller, which knows its path, turns this into a Finding."""

    def __init__(self, code: str, message: str, fix: str, line: int = 1) -> None:
        super().__init__(message)
        self.code, self.message, self.fix, self.line = code, message, fix, line

    def at(self, file: str) -> Finding:
        return Finding(Severity.ERROR, self.code, file, self.line, self.message, self.fix)


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Worst first, then by place, and each once."""
    unique = dict.fromkeys(findings)
    return tuple(sorted(unique, key=lambda f: (_RANK[f.severity], f.file, f.line)))


def first_hidden(text: str) -> str | None:
    """The first character of `text` that a model would get and a person would not see."""
    # Dropping plain ASCII first is ten times as fast as searching a whole skill file.
    rest = text.encode("utf-8", "surrogatepass").translate(None, _PLAIN_ASCII)
    found = HIDDEN.search(rest.decode("utf-8", "surrogatepass"))
    return found[0] if found else None


def hidden_warning(character: str, where: str, file: str, line: int, *names: str) -> Finding:
    """The finding for a character that `first_hidden` found. `names` start its subject."""
    point = f"U+{ord(character):04X}"
    message = f"{where} holds the hidden character {point} ({visible(character)})"
    fix = "Remove it: the model gets it, but a reviewer does not see it."
    return Finding(
        Severity.WARNING, "hidden-characters", file, line, message, fix, subject=(*names, point)
    )


def lookalike_notes(
    disclosure: str, where: str, file: str, line: int, *names: str
) -> list[Finding]:
    """Text that looks plain but is not. It is sent as it is, so it costs bytes and moves cuts."""
    if disclosure.isascii():
        return []
    if "\xa0" in disclosure:
        what, fix = "no-break spaces (U+00A0)", "Replace them with plain spaces."
    elif not unicodedata.is_normalized("NFC", disclosure):
        what, fix = "accents as separate characters (NFD)", "Save it with composed accents (NFC)."
    else:
        return []
    message = f"{where} has {what}, which the model gets as they are, in more bytes"
    return [Finding(Severity.NOTE, "lookalike-characters", file, line, message, fix, subject=names)]


def from_os(name: str) -> str:
    """A file name or an argument as text, whatever the locale."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "surrogateescape")


def as_prefix(folder: str) -> str:
    """What the paths below `folder` start with."""
    return folder if folder.endswith(os.sep) or not folder else folder + os.sep


def shown(path: str, base: str) -> str:
    """`path` for a person: relative to `base` if it is below it."""
    return from_os(path.removeprefix(as_prefix(base)))


def tally(findings: Iterable[Finding]) -> str:
    """Such as "2 errors, 1 note"."""
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(count(counts[s], s) for s in Severity if counts[s]) or "no findings"


def finding_text(finding: Finding, base: str) -> str:
    """A finding for a person, on two lines. Its file is shown from `base`."""
    severity, code, file, line, message, fix, *_ = finding
    return (
        one_line(f"{shown(file, base)}:{line}: {severity} {code}: {message}")
        + f"\n  fix: {one_line(fix)}"
    )
