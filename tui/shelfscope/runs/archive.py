"""Every run within reach: the store's, and those in recorded files, followed as they grow."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Protocol

from shelfscope.core.errors import AxError, invalid, nearest
from shelfscope.core.log import log
from shelfscope.runs.jsonl import LINE_LIMIT, Reader, parse
from shelfscope.runs.ledger import SEGMENT, Ledger
from shelfscope.runs.model import Run
from shelfscope.sources.files import open_regular
from shelfscope.sources.findings import Finding, Unreadable

_SNIFFED_LINES = 50

_UNMISTAKABLE = 8


class StoredRuns(Protocol):
    """The run store, as far as an Archive needs it."""

    def version(self) -> object:
        """A value that differs after any write."""

    def runs(self) -> list[Run]:
        """Every stored run."""


def _reader_for(files: Sequence[str], formats: Sequence[type[Reader]]) -> Reader | None:
    """Raises Unreadable. None if the file is in no format that is known."""
    if segment := SEGMENT.fullmatch(os.path.basename(files[0])):
        return Ledger(is_excerpt=len(files) == 1 and int(segment[1]) > 0)
    known: list[type[Reader]] = [Ledger, *formats]
    with open_regular(files[0]) as file:
        for _ in range(_SNIFFED_LINES):
            record = parse(file.readline(LINE_LIMIT)) or {}
            for reader in known:
                if reader.recognises(record):
                    return reader()
    return None


def _stamp(path: str) -> tuple[int, int, int]:
    try:
        found = os.stat(path)
    except OSError:
        return 0, 0, 0
    return found.st_size, found.st_mtime_ns, found.st_ino


class Archive:
    """`store_error` says why the store's runs are missing; the others still show."""

    def __init__(self, store: StoredRuns | None, formats: Sequence[type[Reader]] = ()) -> None:
        self.store_error: AxError | None = None
        self.done = self.total = 0
        self._store, self._formats = store, formats
        self._recorded: dict[str, list[Run]] = {}
        self._stored: list[Run] = []
        self._version: object = None
        self._readers: dict[str, Reader] = {}
        self._unread: dict[str, Finding] = {}
        self._stamps: dict[str, list[tuple[int, int, int]]] = {}

    @property
    def runs(self) -> list[Run]:
        """Newest first."""
        recorded = [run for runs in self._recorded.values() for run in runs]
        return sorted([*self._stored, *recorded], key=lambda run: run.started)[::-1]

    @property
    def problems(self) -> list[Finding]:
        found = (problem for reader in self._readers.values() for problem in reader.problems)
        return [*self._unread.values(), *found]

    def refresh(
        self,
        files: Sequence[str],
        named: Sequence[str] = (),
        tick: Callable[[], None] = lambda: None,
    ) -> bool:
        """Read what is new; says whether anything was. `tick` is called as `done` grows.

        A file in no known format is a problem only if it is `named`: folders hold other JSONL.
        """
        groups: dict[str, list[str]] = defaultdict(list)
        for file in sorted(set(files)):
            folder, name = os.path.split(file)
            groups[folder if SEGMENT.fullmatch(name) else file].append(file)
        stamps = {key: [_stamp(file) for file in group] for key, group in groups.items()}
        moved = [
            key
            for key in stamps.keys() | self._stamps.keys()
            if stamps.get(key) != self._stamps.get(key)
        ]
        self.done, self.total = 0, sum(size for key in moved for size, _, _ in stamps.get(key, ()))

        def progress(more: int) -> None:
            self.done += more
            tick()

        for key in moved:
            self._unread.pop(key, None)
            self._recorded.pop(key, None)
            reader, group = self._readers.pop(key, None), groups.get(key)
            if not group:
                continue
            # A file that changed without growing was edited, not appended to.
            grew = sum(s[0] for s in stamps[key]) > sum(s[0] for s in self._stamps.get(key, ()))
            try:
                if not (reader and grew and reader.is_current(group)):
                    reader = _reader_for(group, self._formats)
                if reader:
                    for file in group:
                        reader.follow(file, progress)
                    self._readers[key], self._recorded[key] = reader, reader.runs()
                elif key in named and stamps[key][0][0]:
                    fix = "Give a ledger, or a run that a host recorded, in UTF-8."
                    raise Unreadable("not-a-run", "it is in no known format for runs", fix)
            except Unreadable as error:
                self._unread[key] = error.at(key)
            except Exception as error:
                log.exception("the reader of %s failed", key)
                message = f"shelfscope failed to read it: {error!r}"
                fix = "The other runs still show. `--log FILE` records the details."
                self._unread[key] = Unreadable("reader-failed", message, fix).at(key)
        self._stamps = stamps
        return self._refresh_store() or bool(moved)

    def _refresh_store(self) -> bool:
        before = self._version, str(self.store_error)
        try:
            if self._store and (version := self._store.version()) != self._version:
                self._stored, self._version = self._store.runs(), version
            self.store_error = None
        except AxError as error:
            self._stored, self._version, self.store_error = [], None, error
        return before != (self._version, str(self.store_error))

    def find_to_delete(self, prefix: str) -> Run:
        """A short start of an id could be a slip, or an unset variable."""
        if len(prefix) < _UNMISTAKABLE:
            recovery = (
                f"Give at least the first {_UNMISTAKABLE} characters. `shelfscope runs` lists them."
            )
            raise invalid("delete a run", f"{prefix!r} is too little of an id", recovery)
        return self.find(prefix)

    def find(self, prefix: str) -> Run:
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
            "`shelfscope runs` lists them. For a recorded run, give its file or folder as a PATH.",
            nearest(prefix, (run.id for run in runs)),
        )
