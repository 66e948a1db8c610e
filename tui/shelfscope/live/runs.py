"""Keeps the runs, and the replay of one of them, current on a background thread."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from shelfscope.analysis.replay import Replay, replay
from shelfscope.analysis.usage import Use, usage
from shelfscope.calls.store import Store
from shelfscope.core.errors import AxError
from shelfscope.hosts import registry
from shelfscope.runs.archive import Archive
from shelfscope.runs.model import Run
from shelfscope.sources.findings import Finding
from shelfscope.sources.snapshot import Snapshot

_LEAST_PAUSE = 0.25
_PROGRESS_EVERY = 0.15


@dataclass(frozen=True)
class Followed:
    """`progress` is the bytes read and the bytes to read, while that takes a while."""

    runs: list[Run] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    store_error: AxError | None = None
    uses: list[Use] = field(default_factory=list)
    replay: Replay | None = None
    progress: tuple[int, int] | None = None


class _GiveUp(BaseException):
    """Not a failure, so it passes the handlers of those."""


class Follower:
    """One thread runs `work`, which calls `tell` from there with each new state."""

    def __init__(
        self, store: Store, named: Sequence[str], tell: Callable[[Followed], object]
    ) -> None:
        self.found = Followed()
        self.in_view = True
        self._archive, self._named, self._tell = Archive(store, registry.run_formats()), named, tell
        self._snapshot: Snapshot | None = None
        self._chosen: tuple[str, str] | None = None
        self._done: tuple[Snapshot | None, tuple[str, str] | None] = (None, None)
        self._wake = threading.Event()
        self._closed = False
        self._told = 0.0

    def want(self, snapshot: Snapshot, run: Run | None) -> None:
        self._snapshot, self._chosen = snapshot, run.identity if run else None
        self._wake.set()

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def work(self) -> None:
        pause = _LEAST_PAUSE
        while True:
            self._wake.wait(pause if self.in_view else None)
            self._wake.clear()
            if self._closed:
                return
            started = time.thread_time()
            with contextlib.suppress(_GiveUp):
                if self._snapshot:
                    self._step(self._snapshot, self._chosen)
            pause = min(max(_LEAST_PAUSE, (time.thread_time() - started) * 30), 2)

    def _step(self, snapshot: Snapshot, chosen: tuple[str, str] | None) -> None:
        def pause() -> None:
            if self._closed or self._snapshot is not snapshot or self._chosen != chosen:
                raise _GiveUp

        archive, self._told = self._archive, time.monotonic()
        grew = archive.refresh(snapshot.plan.run_files, self._named, self._progress)
        if grew or self._done[0] is not snapshot:
            runs = archive.runs
            self._done = snapshot, None
            found = Followed(runs, archive.problems, archive.store_error, usage(runs, snapshot))
            self._say(replace(found, replay=self.found.replay))
        if self._done[1] != chosen:
            run = next((run for run in self.found.runs if run.identity == chosen), None)
            try:
                self._say(replace(self.found, replay=replay(run, snapshot, pause) if run else None))
            except AxError as error:
                self._say(replace(self.found, store_error=error))
            finally:
                # A replay that fails is not tried again until something changes.
                if self._snapshot is snapshot and self._chosen == chosen:
                    self._done = snapshot, chosen

    def _progress(self) -> None:
        if self._closed:
            raise _GiveUp
        if time.monotonic() - self._told > _PROGRESS_EVERY:
            self._say(replace(self.found, progress=(self._archive.done, self._archive.total)))

    def _say(self, found: Followed) -> None:
        self.found, self._told = found, time.monotonic()
        self._tell(found)
