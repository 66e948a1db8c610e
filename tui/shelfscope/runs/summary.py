"""A run in a few figures, and the index that keeps those between listings."""

import contextlib
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import msgspec

from shelfscope.core.log import log
from shelfscope.core.own_folders import in_cache
from shelfscope.runs.model import CallResult, Run, Tokens, moment
from shelfscope.sources.findings import Finding

# A change to what a reader makes of a file needs a new number here.
_INDEX_FORMAT = 3


class Use(NamedTuple):
    """How often a run made one kind of call. An empty `tool` means that the user asked by name."""

    tool: str
    reaches: str | None
    times: int
    last: float


class Summary(NamedTuple):
    """`group` is what its reader reads: a file, or a ledger's folder."""

    id: str
    source: str
    file: str
    group: str
    started: float
    about: str
    mode: str | None
    workspace: str | None
    parent: str | None
    parent_call: str
    turns: int
    tokens: Tokens
    results: dict[str, int]
    verified: bool
    passed_over: dict[str, int]
    uses: list[Use]
    turn_ids: list[str]

    @property
    def identity(self) -> tuple[str, str]:
        return self.id, self.file

    @property
    def calls(self) -> int:
        return sum(self.results.values())


class FileSummary(NamedTuple):
    """All that a listing needs of one group. `is_known` is false if no reader took it."""

    runs: list[Summary]
    problems: list[Finding]
    is_known: bool = True


def uses_of(run: Run, made: Sequence[tuple[str, str | None, float | str | None]]) -> list[Use]:
    """`made` has each call's name, what it reaches and its time, in milliseconds or ISO 8601."""
    made = [*made, *(("", name, time_ms) for name, time_ms in run.invoked)]
    kinds = list(map(itemgetter(0, 1), made))
    last = dict(zip(kinds, map(itemgetter(2), made), strict=True))
    uses = []
    for (tool, reached), times in Counter(kinds).items():
        written = last[tool, reached]
        time_ms = moment(written) if isinstance(written, str) else written
        uses.append(Use(tool, reached, times, (time_ms or run.started * 1000) / 1000))
    return uses


def summarise(run: Run, group: str) -> Summary:
    """Of the calls that were refused, none counts as a use."""
    made = [
        (c.name, c.reaches, c.time_ms)
        for c in run.calls
        if c.result is not CallResult.REFUSED and not c.is_unresolved
    ]
    uses = uses_of(run, made)
    results = {str(result): n for result, n in Counter([call.result for call in run.calls]).items()}
    facts = run.started, run.about, run.mode, run.workspace, run.parent, run.parent_call
    counts = len(run.turns), run.tokens, results, run.verified, dict(run.passed_over)
    return Summary(
        run.id,
        run.source,
        run.file,
        group,
        *facts,
        *counts,
        uses,
        [t.id for t in run.turns if t.id],
    )


class Index:
    """Readings by group and stamp, in the user's cache folder. Any fault only makes it miss."""

    def __init__(self) -> None:
        self.path = in_cache(f"runs-{_INDEX_FORMAT}.sqlite3")
        self._decoder = msgspec.msgpack.Decoder(FileSummary)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
        with contextlib.closing(sqlite3.connect(self.path, timeout=1)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute("CREATE TABLE IF NOT EXISTS readings (name PRIMARY KEY, stamp, reading)")
            yield db

    def _unless_broken(self, action: Callable[[sqlite3.Connection], None]) -> None:
        try:
            with self._opened() as db:
                action(db)
        except (sqlite3.OperationalError, OSError):
            log.debug("the index of runs cannot be used", exc_info=True)
        except (sqlite3.Error, msgspec.MsgspecError, TypeError):
            with contextlib.suppress(OSError):
                os.remove(self.path)

    def get(self, stamps: Mapping[str, str]) -> dict[str, FileSummary]:
        found = {}

        def read(db: sqlite3.Connection) -> None:
            for name, stamp in stamps.items():
                query = "SELECT reading FROM readings WHERE name = ? AND stamp = ?"
                for (data,) in db.execute(query, (os.fsencode(name), stamp)):
                    found[name] = self._decoder.decode(data)

        if stamps and os.path.exists(self.path):
            self._unless_broken(read)
        return found

    def put(self, readings: Iterable[tuple[str, str, FileSummary]]) -> None:
        rows = []
        for name, stamp, reading in readings:
            # Text with half a surrogate pair cannot be stored, so its file is read each time.
            with contextlib.suppress(UnicodeError, OverflowError):
                rows.append((os.fsencode(name), stamp, msgspec.msgpack.encode(reading)))
        if rows:
            self._unless_broken(
                lambda db: db.executemany("REPLACE INTO readings VALUES (?,?,?)", rows).close()
            )
