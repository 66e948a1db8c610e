"""Keeps each file's prompts beside its summary, for no longer than the summary is kept."""

import contextlib
import os
import sqlite3
from collections.abc import Iterable

import msgspec

from shelfscope.analysis.listing.versions.sent import SentPrompts, read_prompts
from shelfscope.runs.library.cache import SummaryCache

# Increase this whenever SentPrompts, or what is read into it from the same file, changes.
_FORMAT = 1
_TABLE = "CREATE TABLE IF NOT EXISTS prompts (name PRIMARY KEY, stamp, prompts)"
# A summary is deleted when its file is gone, and inserted anew when its file has changed.
_TRIGGERS = [
    f"""CREATE TRIGGER IF NOT EXISTS forget_prompts_on_{event} AFTER {event} ON summaries
    BEGIN DELETE FROM prompts WHERE name = {row}.name; END"""
    for event, row in (("delete", "old"), ("insert", "new"))
]
_GET = "SELECT prompts FROM prompts WHERE (name, stamp) = (?, ?)"
_PUT = """REPLACE INTO prompts SELECT :name, :stamp, :prompts
    WHERE EXISTS (SELECT 1 FROM summaries WHERE name = :name)"""


def _stamp(file: str) -> str:
    try:
        status = os.stat(file)
    except OSError:
        return ""
    return f"{_FORMAT} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class PromptCache(SummaryCache):
    """A second table in the cache of summaries. Any error is a cache miss."""

    def prompts_in(self, files: Iterable[str]) -> dict[str, SentPrompts]:
        """Each file's prompts. Only the files that have changed are read."""
        stamps = {file: _stamp(file) for file in files}
        found: dict[str, SentPrompts] = {}
        rows: list[dict[str, object]] = []

        def read(db: sqlite3.Connection) -> None:
            db.execute(_TABLE)
            for file, stamp in stamps.items():
                for (data,) in db.execute(_GET, (os.fsencode(file), stamp)):
                    found[file] = msgspec.msgpack.decode(data, type=SentPrompts)

        def write(db: sqlite3.Connection) -> None:
            db.execute(_TABLE)
            for trigger in _TRIGGERS:
                db.execute(trigger)
            db.executemany(_PUT, rows)

        if stamps and os.path.exists(self.path):
            self._try(read)
        for file in stamps.keys() - found.keys():
            found[file] = read_prompts(file)
            # Text with a lone surrogate cannot be stored, so its file is read each time.
            with contextlib.suppress(UnicodeError):
                data = msgspec.msgpack.encode(found[file])
                rows.append({"name": os.fsencode(file), "stamp": stamps[file], "prompts": data})
        if rows and os.path.exists(self.path):
            self._try(write)
        return found
