"""Every run within reach: the store's, and those in recorded files, followed as they grow."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from blake3 import blake3

from shelfscope.core.errors import AxError, invalid, nearest
from shelfscope.runs.formats import Group, read_in_processes, read_once
from shelfscope.runs.jsonl import Reader
from shelfscope.runs.ledger import SEGMENT
from shelfscope.runs.model import STORE, Run
from shelfscope.runs.summary import FileSummary, Index, Summary, summarise
from shelfscope.sources.findings import Finding, Unreadable

_UNMISTAKABLE = 8
_KEPT_OPEN = 4
# Below this many bytes, reading again is as quick as the index, and as starting processes.
_WORTH_INDEXING, _WORTH_PROCESSES = 256 * 1024, 32 * 1024 * 1024


class StoredRuns(Protocol):
    """The run store, as far as an Archive needs it."""

    def version(self) -> object:
        """A value that differs after any write."""

    def runs(self) -> list[Run]:
        """Every stored run."""


class _Stamp(NamedTuple):
    modified: int
    size: int
    inode: int


def _stamp(files: Sequence[str]) -> _Stamp:
    found = []
    # A database's newest rows are in its write-ahead log.
    for path in [*files, *(f"{file}-wal" for file in files if file.endswith(".db"))]:
        with contextlib.suppress(OSError):
            found.append(os.stat(path))
    return _Stamp(
        max((s.st_mtime_ns for s in found), default=0),
        sum(s.st_size for s in found),
        sum(s.st_ino for s in found),
    )


def _copies(runs: Sequence[Summary]) -> Iterator[tuple[Summary, frozenset[str], str]]:
    """Each run that holds turns of an earlier one, with their ids and the id of that one."""
    seen: set[str] = set()
    copying = []
    for run in runs:
        if not seen.isdisjoint(run.turn_ids):
            copying.append((run, frozenset(seen.intersection(run.turn_ids))))
        if run is not runs[-1]:
            seen.update(run.turn_ids)
    firsts, owners = {min(copied) for _, copied in copying}, dict[str, str]()
    for run in reversed(runs) if copying else ():
        owners |= dict.fromkeys(firsts.intersection(run.turn_ids), run.id)
    return ((run, copied, owners[min(copied)]) for run, copied in copying)


class Archive:
    """`runs` are newest first. `store_error` says why the store's are missing; the others show.

    With several `processes`, a large first listing is shared among them. `being_read` is for a
    `tick` to look at.
    """

    def __init__(
        self, store: StoredRuns | None, formats: Sequence[type[Reader]] = (), processes: int = 1
    ) -> None:
        self.store_error: AxError | None = None
        self.done = self.total = 0
        # Set by a caller that will open no run, and is then spared their steps.
        self.only_lists = False
        self.being_read: Group | None = None
        self._store, self._formats, self._processes, self._index = (
            store,
            formats,
            processes,
            Index(),
        )
        self._stored: dict[str, tuple[Run, Summary]] = {}
        self._version: object = None
        self._files: dict[str, list[str]] = {}
        self._stamps: dict[str, _Stamp] = {}
        self._named: Sequence[str] = ()
        # Each group as it stands alone, and those that hold copies as they stand without them.
        self._readings: dict[str, FileSummary] = {}
        self._own: dict[str, tuple[frozenset[str], FileSummary]] = {}
        self._open: dict[tuple[str, frozenset[str]], tuple[_Stamp, Group, FileSummary]] = {}

    @property
    def runs(self) -> list[Summary]:
        readings = self._readings | {name: own[1] for name, own in self._own.items()}
        recorded = [run for reading in readings.values() for run in reading.runs]
        stored = [summary for _, summary in self._stored.values()]
        return sorted([*stored, *recorded], key=lambda run: (run.started, run.file))[::-1]

    @property
    def problems(self) -> list[Finding]:
        """A file in no known format is one only if it was named: folders hold other JSONL."""
        found = [problem for reading in self._readings.values() for problem in reading.problems]
        fix = "Give a ledger, OTLP JSON, or a run that a host recorded, in UTF-8."
        unknown = Unreadable("not-a-run", "it is in no known format for runs", fix)
        return found + [
            unknown.at(n) for n, r in self._readings.items() if not r.is_known and n in self._named
        ]

    def refresh(
        self,
        files: Sequence[str],
        named: Sequence[str] = (),
        tick: Callable[[], None] = lambda: None,
    ) -> bool:
        """Read what is new, newest first; says whether anything was. `tick` marks progress."""
        groups: dict[str, list[str]] = defaultdict(list)
        for file in sorted(set(files)):
            folder, name = os.path.split(file)
            groups[folder if SEGMENT.fullmatch(name) else file].append(file)
        stamps = {name: _stamp(group) for name, group in groups.items()}
        kept = {n: r for n, r in self._readings.items() if stamps.get(n) == self._stamps[n]}
        moved = sorted(stamps.keys() - kept.keys(), key=stamps.__getitem__, reverse=True)
        has_changed = bool(moved) or len(kept) < len(self._readings)
        self._files, self._stamps, self._named, self._readings = groups, stamps, named, kept
        has_changed |= self._refresh_store()
        if has_changed:
            self._read_all(moved, tick)
            self._settle_copies()
        return has_changed

    def _read_all(self, names: list[str], tick: Callable[[], None]) -> None:
        # One that is open has grown since the index last saw it.
        closed = [name for name in names if (name, frozenset()) not in self._open]
        self._readings |= self._index.get({name: str(self._stamps[name]) for name in closed})
        unread = [name for name in names if name not in self._readings]
        self.done, self.total = 0, sum(self._stamps[name].size for name in unread)

        def progress(more: int) -> None:
            self.done += more
            tick()

        try:
            if self._processes > 1 and self.total > _WORTH_PROCESSES and len(unread) > _KEPT_OPEN:
                groups = {name: self._files[name] for name in unread}
                self._readings |= read_in_processes(groups, self._formats, self._processes)
            for n, name in enumerate(unread):
                if name in self._readings:
                    continue
                # The newest few are likely to be opened next.
                if not self.only_lists and (n < _KEPT_OPEN or (name, frozenset()) in self._open):
                    self._readings[name] = self._follow(name, frozenset(), progress)[1]
                else:
                    self._readings[name] = read_once(name, self._files[name], self._formats)
                    progress(self._stamps[name].size)
        finally:
            if self.total > _WORTH_INDEXING:
                read = set(closed).intersection(unread, self._readings)
                sound = [name for name in read if self._readings[name].runs]
                self._index.put((n, str(self._stamps[n]), self._readings[n]) for n in sound)

    def _follow(
        self, name: str, copied: frozenset[str], progress: Callable[[int], None]
    ) -> tuple[Group, FileSummary]:
        """The last few groups stay open, so that a line appended to one costs only that line."""
        stamp, group, reading = self._open.pop(
            (name, copied), (None, Group(name, self._formats, copied), None)
        )
        if reading is None or stamp != self._stamps[name]:
            self.being_read = group
            reading = group.read(self._files[name], progress)
        self._open[name, copied] = self._stamps[name], group, reading
        if len(self._open) > _KEPT_OPEN:
            del self._open[next(iter(self._open))]
        return group, reading

    def _settle_copies(self) -> None:
        """A request counts once: for the run that started first, or else was written first."""
        self._own = {}
        runs = [run for reading in self._readings.values() for run in reading.runs if run.turn_ids]
        runs.sort(key=lambda run: (run.started, self._stamps[run.group].modified, run.turns))
        for run, copied, parent in _copies(runs):
            reading = self._without(run.group, copied)
            own = [each._replace(parent=each.parent or parent) for each in reading.runs]
            self._own[run.group] = copied, reading._replace(runs=own)

    def _without(self, name: str, copied: frozenset[str]) -> FileSummary:
        key = f"{name}\0own"
        stamp = f"{self._stamps[name]} {blake3(ascii(sorted(copied)).encode()).hexdigest(8)}"
        reading = self._index.get({key: stamp}).get(key)
        if reading is None:
            reading = self._follow(name, copied, lambda more: None)[1]
            if self._stamps[name].size > 50_000:
                self._index.put([(key, stamp, reading)])
        return reading

    def _refresh_store(self) -> bool:
        before = self._version, str(self.store_error)
        try:
            version = self._store and self._store.version()
            if self._store and version != self._version:
                self._stored = {run.id: (run, summarise(run, STORE)) for run in self._store.runs()}
            self._version, self.store_error = version, None
        except AxError as error:
            self._stored, self._version, self.store_error = {}, None, error
        return before != (self._version, str(self.store_error))

    def has_moved(self, group: str) -> bool:
        """Whether these files have changed since the last refresh."""
        return group in self._files and _stamp(self._files[group]) != self._stamps[group]

    def open(self, summary: Summary, tick: Callable[[], None] = lambda: None) -> Run:
        """The whole run, as of the last refresh. Raises an AxError if it is gone."""
        runs = [run for run, _ in self._stored.values()]
        if summary.group in self._files:
            copied, _ = self._own.get(summary.group, (frozenset(), None))
            runs = self._follow(summary.group, copied, lambda more: tick())[0].runs
        for run in runs:
            if run.identity == summary.identity:
                return run
        raise invalid("open the run", f"{summary.file} no longer holds it", "List the runs again.")

    def find_to_delete(self, prefix: str) -> Summary:
        """A short start of an id could be a slip, or an unset variable."""
        if len(prefix) < _UNMISTAKABLE:
            recovery = (
                f"Give at least the first {_UNMISTAKABLE} characters. `shelfscope runs` lists them."
            )
            raise invalid("delete a run", f"{prefix!r} is too little of an id", recovery)
        return self.find(prefix)

    def find(self, prefix: str) -> Summary:
        runs = self.runs
        found = [r for r in runs if r.id == prefix] or [r for r in runs if r.id.startswith(prefix)]
        ids = list(dict.fromkeys(run.id for run in found))
        if len(ids) == 1:
            return found[0]
        if ids:
            subject = f"{len(ids)} runs have an id that starts with {prefix!r}"
            raise invalid("find the run", subject, "Give more of the id.", ids[:5])
        raise self.store_error or invalid(
            "find the run",
            f"no run has an id that starts with {prefix!r}",
            "`shelfscope runs` lists them. For a recorded run, give --host, or its file as a PATH.",
            nearest(prefix, (run.id for run in runs)),
        )
