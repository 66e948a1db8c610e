"""Every run within reach: the store's, and those in recorded files, followed as they grow."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Protocol

from shelfscope.core.errors import AxError, invalid, nearest
from shelfscope.runs.jsonl import LINE_LIMIT, Reader, parse
from shelfscope.runs.ledger import SEGMENT, Ledger
from shelfscope.runs.model import Run
from shelfscope.runs.transcripts import ClaudeCode, Codex
from shelfscope.sources.files import open_regular
from shelfscope.sources.findings import Finding, Unreadable

_SNIFFED_LINES = 50


class StoredRuns(Protocol):
    """The run store, as far as an Archive needs it."""

    def version(self) -> object:
        """A value that differs after any write."""

    def runs(self) -> list[Run]:
        """Every stored run."""


def _reader_for(files: Sequence[str]) -> Reader | None:
    """Raises Unreadable. None if the file is in no format that is known."""
    if segment := SEGMENT.fullmatch(os.path.basename(files[0])):
        return Ledger(is_excerpt=len(files) == 1 and int(segment[1]) > 0)
    with open_regular(files[0]) as file:
        for _ in range(_SNIFFED_LINES):
            record = parse(file.readline(LINE_LIMIT)) or {}
            for reader in (Ledger, ClaudeCode, Codex):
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

    def __init__(self, store: StoredRuns | None) -> None:
        self.store_error: AxError | None = None
        self.done = self.total = 0
        self._store = store
        self._stored: list[Run] = []
        self._version: object = None
        self._readers: dict[str, Reader] = {}
        self._unread: dict[str, Finding] = {}
        self._stamps: dict[str, list[tuple[int, int, int]]] = {}

    @property
    def runs(self) -> list[Run]:
        """Newest first."""
        recorded = [run for reader in self._readers.values() for run in reader.runs.values()]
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
            reader, group = self._readers.pop(key, None), groups.get(key)
            if not group:
                continue
            # A file that changed without growing was edited, not appended to.
            grew = sum(s[0] for s in stamps[key]) > sum(s[0] for s in self._stamps.get(key, ()))
            try:
                reader = (
                    reader if reader and grew and reader.is_current(group) else _reader_for(group)
                )
                if reader is None and key in named and stamps[key][0][0]:
                    fix = "Give a ledger, a Claude Code transcript or a Codex rollout, in UTF-8."
                    raise Unreadable("not-a-run", "it is in no known format for runs", fix)
            except Unreadable as error:
                self._unread[key] = error.at(key)
                continue
            if reader:
                for file in group:
                    reader.follow(file, progress)
                self._readers[key] = reader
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
