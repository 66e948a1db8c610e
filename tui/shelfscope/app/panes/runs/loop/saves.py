"""Notices when a source of the prompt on screen is saved.

A run's sources may lie anywhere, and they are few, so they are polled. To listen for events would
mean watching whole folders outside the workspace, such as the user's home.
"""

import os
from collections.abc import Iterable

_Stamp = tuple[int, int, int]


def _stamp(file: str) -> _Stamp | None:
    try:
        found = os.stat(file)
    except (OSError, ValueError):
        return None
    return found.st_mtime_ns, found.st_size, found.st_ino


class SavedFiles:
    """Remembers how some files last looked."""

    def __init__(self) -> None:
        self._stamps: dict[str, _Stamp | None] = {}

    def any_saved(self, files: Iterable[str], read_at_ns: int) -> bool:
        """Whether any of these has changed since the last call.

        A file that the last call did not have is compared with the time when it was read.
        """
        before = self._stamps
        self._stamps = {file: _stamp(file) for file in files}
        for file, stamp in self._stamps.items():
            if file in before:
                if stamp != before[file]:
                    return True
            elif stamp and stamp[0] >= read_at_ns:
                return True
        return False
