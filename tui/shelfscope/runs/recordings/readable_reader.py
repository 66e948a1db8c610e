"""Reads a recording that `readable.py` laid out. Its records are those of any other recording."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from shelfscope.base import files
from shelfscope.base.encoding import decode, to_text
from shelfscope.base.jsontext import Record, strings_of
from shelfscope.runs.recordings.lines import VERSION_KEY
from shelfscope.runs.recordings.readable import LINES_KEY
from shelfscope.runs.recordings.reader import Recording

_START = re.compile(rf'\s*\[\s*\{{\s*"{VERSION_KEY}"')
_GAP = re.compile(r"[\s,\[\]]*")
_RECORD_START = re.compile(r'^\s*\{\s*"number"', re.MULTILINE)


def _with_lines_joined(value: Record) -> Any:
    return "".join(strings_of(value[LINES_KEY])) if list(value) == [LINES_KEY] else value


_DECODER = json.JSONDecoder(object_hook=_with_lines_joined)


def _records(text: str) -> Iterator[tuple[int, object]]:
    """Each record after its offset. One that is damaged is None, after the offset of the fault."""
    position = 0
    while (gap := _GAP.match(text, position)) and gap.end() < len(text):
        try:
            record, position = _DECODER.raw_decode(text, gap.end())
            yield gap.end(), record
        except (ValueError, RecursionError) as error:
            yield getattr(error, "pos", gap.end()), None
            following = _RECORD_START.search(text, gap.end() + 1)
            position = following.start() if following else len(text)


class ReadableRecording(Recording):
    """A recording that is one JSON list. It is written whole, and so is read whole."""

    @staticmethod
    def recognises_start(start: bytes) -> bool:
        return bool(_START.match(to_text(start)))

    @staticmethod
    def recognises(record: Record) -> bool:
        return False

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        data = files.read_bytes(path, 16 * files.MANIFEST_LIMIT)
        text, counted = decode(data), 0
        self.file, self.line = path, 1
        for offset, record in _records(text):
            self.line += text.count("\n", counted, offset)
            counted = max(counted, offset)
            if isinstance(record, dict):
                self.take(record, json.dumps(record).encode())
            else:
                self.bad_line(b"?")
        progress(len(data))
