"""All available runs, from the store and from recorded files, which are followed as they grow."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from blake3 import blake3

from shelfscope.base.errors import AxError, invalid, nearest
from shelfscope.base.findings import Finding
from shelfscope.runs.formats import Group, read_in_processes, read_once, unknown_format
from shelfscope.runs.jsonl import Reader
from shelfscope.runs.ledger import SEGMENT
from shelfscope.runs.model import STORE, Run
from shelfscope.runs.summary import FileSummary, Index, Summary, summarise

_MIN_PREFIX_TO_DELETE = 8
_MAX_OPEN_GROUPS = 4
# Below these sizes, using the index or starting processes takes longer than reading the files.
_MIN_BYTES_TO_INDEX = 256 * 1024
_MIN_BYTES_TO_INDEX_COPY = 50_000
_MIN_BYTES_FOR_PROCESSES = 32 * 1024 * 1024


class StoredRuns(Protocol):
    """The part of the run store that an Archive uses."""

    def version(self) -> object:
        """A value that changes with every write."""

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
    """Each run that copies turns from an earlier run, with the turns' ids and that run's id."""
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
    """Lists and opens runs. A group is one file, or all the segments of one ledger.

    `runs` is newest first. If the store cannot be read, `store_error` says why, and the recorded
    runs are still listed. A large first listing is split among `processes`. During a refresh,
    `done` and `total` count bytes, and `being_read` is the current group.
    """

    def __init__(
        self, store: StoredRuns | None, formats: Sequence[type[Reader]] = (), processes: int = 1
    ) -> None:
        self.store_error: AxError | None = None
        self.done = self.total = 0
        # A caller that will open no run sets this, so that no timeline is built.
        self.summaries_only = False
        self.being_read: Group | None = None
        self._store, self._formats, self._processes = store, formats, processes
        self._index = Index()
        self._stored: dict[str, tuple[Run, Summary]] = {}
        self._version: object = None
        self._files: dict[str, list[str]] = {}
        self._stamps: dict[str, _Stamp] = {}
        self._named: Sequence[str] = ()
        # Each group's summary; and, for a group with copied turns, its summary without them.
        self._summaries: dict[str, FileSummary] = {}
        self._without_copies: dict[str, tuple[frozenset[str], FileSummary]] = {}
        self._open: dict[tuple[str, frozenset[str]], tuple[_Stamp, Group, FileSummary]] = {}

    @property
    def runs(self) -> list[Summary]:
        summaries = self._summaries | {name: own[1] for name, own in self._without_copies.items()}
        recorded = [run for summary in summaries.values() for run in summary.runs]
        stored = [summary for _, summary in self._stored.values()]
        return sorted([*stored, *recorded], key=lambda run: (run.started, run.file))[::-1]

    @property
    def problems(self) -> list[Finding]:
        """A file in an unknown format is a problem only if the user named it, not its folder."""
        found = [problem for summary in self._summaries.values() for problem in summary.problems]
        unknown = (name for name, read in self._summaries.items() if not read.is_known)
        return found + [unknown_format(name) for name in unknown if name in self._named]

    def refresh(
        self,
        files: Sequence[str],
        named: Sequence[str] = (),
        tick: Callable[[], None] = lambda: None,
    ) -> bool:
        """Read what is new, newest first, calling `tick` on progress. True if anything changed."""
        groups: dict[str, list[str]] = defaultdict(list)
        for file in sorted(set(files)):
            folder, name = os.path.split(file)
            groups[folder if SEGMENT.fullmatch(name) else file].append(file)
        stamps = {name: _stamp(group) for name, group in groups.items()}
        kept = {n: r for n, r in self._summaries.items() if stamps.get(n) == self._stamps[n]}
        changed = sorted(stamps.keys() - kept.keys(), key=stamps.__getitem__, reverse=True)
        has_changed = bool(changed) or len(kept) < len(self._summaries)
        self._files, self._stamps, self._named, self._summaries = groups, stamps, named, kept
        has_changed |= self._refresh_store()
        if has_changed:
            self._read_all(changed, tick)
            self._remove_copies()
        return has_changed

    def _read_all(self, names: list[str], tick: Callable[[], None]) -> None:
        # An open group is followed directly: the index has not seen its new lines.
        closed = [name for name in names if (name, frozenset()) not in self._open]
        self._summaries |= self._index.get({name: str(self._stamps[name]) for name in closed})
        unread = [name for name in names if name not in self._summaries]
        self.done, self.total = 0, sum(self._stamps[name].size for name in unread)

        def progress(more: int) -> None:
            self.done += more
            tick()

        try:
            if (
                self._processes > 1
                and self.total > _MIN_BYTES_FOR_PROCESSES
                and len(unread) > _MAX_OPEN_GROUPS
            ):
                groups = {name: self._files[name] for name in unread}
                self._summaries |= read_in_processes(groups, self._formats, self._processes)
            for n, name in enumerate(unread):
                if name in self._summaries:
                    continue
                # The newest few are likely to be opened next.
                if not self.summaries_only and (
                    n < _MAX_OPEN_GROUPS or (name, frozenset()) in self._open
                ):
                    self._summaries[name] = self._follow(name, frozenset(), progress)[1]
                else:
                    self._summaries[name] = read_once(name, self._files[name], self._formats)
                    progress(self._stamps[name].size)
        finally:
            if self.total > _MIN_BYTES_TO_INDEX:
                read = set(closed).intersection(unread, self._summaries)
                with_runs = [name for name in read if self._summaries[name].runs]
                self._index.put((n, str(self._stamps[n]), self._summaries[n]) for n in with_runs)

    def _follow(
        self, name: str, copied: frozenset[str], progress: Callable[[int], None]
    ) -> tuple[Group, FileSummary]:
        """Read a group in full. The last few stay open, so that only their new lines are read."""
        stamp, group, summary = self._open.pop(
            (name, copied), (None, Group(name, self._formats, copied), None)
        )
        if summary is None or stamp != self._stamps[name]:
            self.being_read = group
            summary = group.read(self._files[name], progress)
        self._open[name, copied] = self._stamps[name], group, summary
        if len(self._open) > _MAX_OPEN_GROUPS:
            del self._open[next(iter(self._open))]
        return group, summary

    def _remove_copies(self) -> None:
        """A request counts once: for the run that started first, or else was written first."""
        self._without_copies = {}
        runs = [run for summary in self._summaries.values() for run in summary.runs if run.turn_ids]
        runs.sort(key=lambda run: (run.started, self._stamps[run.group].modified, run.turns))
        for run, copied, parent in _copies(runs):
            summary = self._summary_without(run.group, copied)
            own = [r if r.parent else r._replace(parent=parent, is_fork=True) for r in summary.runs]
            self._without_copies[run.group] = copied, summary._replace(runs=own)

    def _summary_without(self, name: str, copied: frozenset[str]) -> FileSummary:
        key = f"{name}\0own"
        stamp = f"{self._stamps[name]} {blake3(ascii(sorted(copied)).encode()).hexdigest(8)}"
        summary = self._index.get({key: stamp}).get(key)
        if summary is None:
            summary = self._follow(name, copied, lambda more: None)[1]
            if self._stamps[name].size > _MIN_BYTES_TO_INDEX_COPY:
                self._index.put([(key, stamp, summary)])
        return summary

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

    def has_changed(self, group: str) -> bool:
        """Whether these files have changed since the last refresh."""
        return group in self._files and _stamp(self._files[group]) != self._stamps[group]

    def open(self, summary: Summary, tick: Callable[[], None] = lambda: None) -> Run:
        """The full run, as of the last refresh. Raises an AxError if it is gone."""
        runs = [run for run, _ in self._stored.values()]
        if summary.group in self._files:
            copied, _ = self._without_copies.get(summary.group, (frozenset(), None))
            runs = self._follow(summary.group, copied, lambda more: tick())[0].runs
        for run in runs:
            if run.identity == summary.identity:
                return run
        raise invalid(
            "open the run", f"{summary.file} no longer contains it", "List the runs again."
        )

    def find_to_delete(self, prefix: str) -> Summary:
        """Refuses a short prefix, which could be a typo or an unset shell variable."""
        if len(prefix) < _MIN_PREFIX_TO_DELETE:
            recovery = (
                f"Give at least the first {_MIN_PREFIX_TO_DELETE} characters. "
                "`shelfscope runs` lists the ids."
            )
            raise invalid("delete a run", f"{prefix!r} is too short to identify a run", recovery)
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
