"""Summaries of runs, kept in the user's cache folder between listings. It can be deleted."""

import contextlib
import glob
import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache

import msgspec
from blake3 import blake3

import shelfscope
from shelfscope.base.log import log
from shelfscope.base.own_folders import in_cache
from shelfscope.runs.summary import FileSummary

# Increase this whenever the table or a Summary's fields change.
_FORMAT = 17
_TABLE = """CREATE TABLE IF NOT EXISTS summaries
    (name, is_without_copies, stamp, summary, PRIMARY KEY (name, is_without_copies))"""

_DECODER = msgspec.msgpack.Decoder(FileSummary)


def packed(summary: FileSummary) -> bytes | None:
    """A summary as bytes. It is None for one that has none, such as with a lone surrogate."""
    try:
        return msgspec.msgpack.encode(summary)
    except (UnicodeError, OverflowError):
        return None


def unpacked(data: bytes) -> FileSummary:
    """The summary that `packed` gave these bytes for."""
    return _DECODER.decode(data)


@cache
def code_stamp() -> str:
    """A value that differs between versions of shelfscope, which may read one file differently.

    It is made of the modules' sizes, so it also tells apart checkouts with one version number.
    """
    sizes = []
    folders = [os.path.dirname(shelfscope.__file__)]
    # The list grows while it is walked.
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.endswith(".py"):
                    sizes.append((entry.name, entry.stat().st_size))
                elif entry.name != "__pycache__" and entry.is_dir():
                    folders.append(entry.path)
    return blake3(ascii(sorted(sizes)).encode()).hexdigest(8)


class SummaryCache:
    """Each file's summary, valid while the file has the same stamp. Any error is a cache miss.

    A file that copies turns from another has a second row, `without_copies`.
    """

    def __init__(self) -> None:
        self.path = in_cache(f"runs-{_FORMAT}.sqlite3")

    def get(
        self, stamps: Mapping[str, str], without_copies: bool = False
    ) -> dict[str, FileSummary]:
        """The summaries that were stored under these names and stamps."""
        found = {}
        query = "SELECT summary FROM summaries WHERE (name, is_without_copies, stamp) = (?, ?, ?)"

        def read(db: sqlite3.Connection) -> None:
            for name, stamp in stamps.items():
                for (data,) in db.execute(query, (os.fsencode(name), without_copies, stamp)):
                    found[name] = unpacked(data)

        if stamps and os.path.exists(self.path):
            self._try(read)
        return found

    def put(
        self, summaries: Iterable[tuple[str, str, FileSummary]], without_copies: bool = False
    ) -> None:
        """Store summaries, each given after its name and its stamp."""
        rows = [
            (os.fsencode(name), without_copies, stamp, data)
            for name, stamp, summary in summaries
            if (data := packed(summary))
        ]

        def write(db: sqlite3.Connection) -> None:
            db.executemany("REPLACE INTO summaries VALUES (?, ?, ?, ?)", rows)

        if rows:
            self._try(write)

    def forget_missing(self, present: Collection[str]) -> None:
        """Remove the rows of files that are gone. Those in `present` need not be looked for."""

        def remove(db: sqlite3.Connection) -> None:
            names = [os.fsdecode(name) for (name,) in db.execute("SELECT name FROM summaries")]
            for name in names:
                if name not in present and not os.path.exists(name):
                    db.execute("DELETE FROM summaries WHERE name = ?", (os.fsencode(name),))

        if os.path.exists(self.path):
            self._try(remove)

    def _remove_other_formats(self) -> None:
        """Nothing would ever remove the titles of deleted runs from an older cache."""
        folder = glob.escape(os.path.dirname(self.path))
        for path in glob.glob(os.path.join(folder, "runs-*.sqlite3")):
            if path != self.path:
                os.remove(path)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        if not os.path.exists(self.path):
            os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
            self._remove_other_formats()
        with contextlib.closing(sqlite3.connect(self.path, timeout=1)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute("PRAGMA secure_delete = ON")
            db.execute(_TABLE)
            yield db

    def _try(self, action: Callable[[sqlite3.Connection], None]) -> None:
        """Run `action` on the database. A busy one is left alone, and a damaged one is removed."""
        try:
            with self._opened() as db:
                action(db)
        except (sqlite3.OperationalError, OSError):
            log.debug("the cache of runs' summaries cannot be used", exc_info=True)
        except (sqlite3.Error, msgspec.MsgspecError, TypeError, ValueError):
            with contextlib.suppress(OSError):
                os.remove(self.path)
