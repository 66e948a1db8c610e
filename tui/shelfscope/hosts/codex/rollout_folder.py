"""The folder that a rollout belongs to, found without reading the whole file."""

import contextlib
import json
import os
import re
from functools import lru_cache

from shelfscope.base.findings import Unreadable
from shelfscope.runs.record_lines import open_record


def started_in(file: str) -> str | None:
    """A rollout's working folder, or None while its first line is not written."""
    with contextlib.suppress(Unreadable, OSError, EOFError, ValueError, IndexError):
        return _started_in(file)
    return None


@lru_cache(maxsize=65536)
def _started_in(file: str) -> str:
    """The first line never changes. A failure raises, and so is not cached."""
    with open_record(file) as opened:
        written = re.findall(rb'"cwd": ?("(?:[^"\\]|\\.)*")', opened.read(8192))[0]
    return os.path.realpath(str(json.loads(written)))
