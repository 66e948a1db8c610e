"""Swaps this machine's folders for names that mean the same on every machine, and back."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from shelfscope.runs.recordings.scrubbing import with_changed_strings

# A folder's path does not start in the middle of another, but may follow an escaped line break.
_START = r"(?:(?<![\w.-])|(?<=\\[nrt]))"
_END = r"(?![\w-]|\.\w)"


class MachinePaths:
    """Knows some folders by name. The folder `root` is written as `<shelfscope:root>`."""

    def __init__(self, folders: Mapping[str, Path]) -> None:
        self._folders: Mapping[str, Path] = {}
        self._names: dict[str, str] = {}
        self.update(folders)

    def update(self, folders: Mapping[str, Path]) -> None:
        if folders == self._folders:
            return
        names: dict[str, str] = {}
        for name, folder in folders.items():
            if folder == folder.parent:
                continue
            for path in (str(folder), folder.as_posix(), os.path.realpath(folder)):
                # A tool's arguments and results are often JSON inside a string.
                for form in (path, json.dumps(path)[1:-1]):
                    names.setdefault(form, f"<shelfscope:{name}>")
        self._folders, self._names = dict(folders), names

    def portable_text(self, text: str, key: str = "") -> str:
        """A text with a name in place of each folder. The innermost folder wins."""
        for path in sorted(self._names, key=len, reverse=True):
            if path in text:
                text = re.sub(_START + re.escape(path) + _END, self._names[path], text)
        return text

    def portable_request(self, body: bytes) -> bytes:
        """A request's body with names in place of the folders."""
        last_steps = (re.split(r"[/\\]", path)[-1] for path in self._names)
        if any(step.encode(errors="replace") in body for step in last_steps):
            return with_changed_strings(body, self.portable_text)
        return body

    def portable_response(self, body: bytes) -> bytes:
        """Like `portable_request`, for a body that may stream a path in several fragments."""
        return with_changed_strings(body, self.portable_text)

    def local_response(self, body: bytes) -> bytes:
        """A recorded response with this machine's folders in place of the names."""
        return with_changed_strings(body, self._local_text) if b"<" in body else body

    def _local_text(self, text: str, key: str) -> str:
        for name, folder in self._folders.items():
            text = text.replace(f"<shelfscope:{name}>", folder.as_posix())
        return text
