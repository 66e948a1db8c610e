"""Where a finding about a part of a request is shown."""

import contextlib

from shelfscope.base import files
from shelfscope.base.encoding import decode
from shelfscope.base.findings import Unreadable
from shelfscope.runs.model import Run


def line_in_file(run: Run, turn: int, pointer: str) -> int:
    """The turn's line or, in a file that is just one request, the line of the JSON pointer."""
    line = run.turns[turn].line
    if run.source == "requests" and run.file.endswith(".json") and line == 1:
        with contextlib.suppress(Unreadable, ValueError):
            text = decode(files.read_bytes(run.file, files.MANIFEST_LIMIT))
            return files.line_of_pointer(text, pointer)
    return line
