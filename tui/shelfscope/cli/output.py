"""Results go to stdout and all else to stderr, in UTF-8, with control characters spelled out."""

import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from shelfscope.base.findings import Finding, finding_text, shown
from shelfscope.base.jsontext import pretty
from shelfscope.base.text import visible

if TYPE_CHECKING:
    from shelfscope.analysis.changes.change import Section

# A runner obeys a line that starts with `::`, and `##[` anywhere.
_WORKFLOW_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##(?=\[)", re.MULTILINE)


def _inert(text: str) -> str:
    """Text that neither a terminal nor a CI runner takes for a command."""
    return _WORKFLOW_COMMAND.sub(r"\g<0>\\", visible(text))


def write(text: str, *, exact: bool = False) -> None:
    """`exact` text reaches a pipe or a file byte for byte. A terminal never gets a control."""
    if not exact or sys.stdout.isatty():
        text = visible(text) if exact else _inert(text)
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))
    sys.stdout.buffer.flush()


def write_bytes(data: bytes) -> None:
    """Like exact text, for a body that may not be valid UTF-8."""
    if sys.stdout.isatty():
        data = visible(data.decode(errors="backslashreplace")).encode()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def write_diff(sections: "Iterable[Section]") -> None:
    """For a terminal: a sign in the margin, and colour unless NO_COLOR is set."""
    from rich.console import Console
    from rich.text import Text

    from shelfscope.analysis.changes.coloured import diff_text

    console = Console(soft_wrap=True)
    for title, pieces in sections:
        console.print(Text(visible(title), "bold"), *diff_text(pieces), "", sep="\n")


def write_json(value: object) -> None:
    """JSON to stdout. Its hidden characters are escapes already."""
    write(pretty(value) + "\n", exact=True)


def say(text: str) -> None:
    """A line to stderr."""
    sys.stderr.buffer.write(_inert(text).encode() + b"\n")
    sys.stderr.buffer.flush()


def table_width() -> int | None:
    """The width that a table must fit: the terminal's, or COLUMNS. None for a pipe without it."""
    import shutil

    is_fitted = sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdecimal()
    return shutil.get_terminal_size().columns if is_fitted else None


def here(path: str) -> str:
    """A path as it can be opened from the current folder."""
    return shown(path, os.getcwd())


def say_finding(finding: Finding) -> None:
    """A finding to stderr."""
    say(finding_text(finding, os.getcwd()))
