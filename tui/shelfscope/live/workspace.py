"""A workspace kept live: rebuilt on one thread as its files change, and checked on another."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from shelfscope.analysis.changes import Change, compare
from shelfscope.analysis.checks import Report, check
from shelfscope.core.errors import AxError
from shelfscope.live.watcher import Watcher
from shelfscope.sources.assemble import assemble
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.snapshot import Live, Options, Snapshot
from shelfscope.sources.workspace import read_workspace

# Checks wait this long after a rebuild, so that the screen is drawn first.
_SETTLE_SECONDS = 0.15


@dataclass(frozen=True)
class Built:
    """The state after a rebuild. While `broken` is set, `snapshot` is the last good one, if any."""

    snapshot: Snapshot | None = None
    change: Change | None = None
    held: bool = False
    broken: AxError | None = None
    degraded: str | None = None
    took_ms: float = 0.0


@dataclass(frozen=True)
class Checked:
    snapshot: Snapshot
    provider: str | None
    report: Report


@dataclass(frozen=True)
class Crashed:
    """A fault of shelfscope's own. The session goes on."""

    error: Exception


class _Superseded(Exception):
    """A newer Snapshot is waiting to be checked."""


class LiveWorkspace:
    """`tell` is called from the session's threads. The methods may be called from any thread."""

    def __init__(
        self,
        paths: Sequence[str],
        options: Options,
        building: str | None,
        tell: Callable[[Built | Checked | Crashed], object],
    ) -> None:
        self._paths, self._options, self._building, self._tell = paths, options, building, tell
        self._provider: str | None = None
        self._live: Mapping[str, Live] = {}
        self._cache = FileCache()
        self._watcher = Watcher(self._cache, lambda events: self._jobs.put(events))
        self._jobs: queue.SimpleQueue[set[str] | Callable[[], None]] = queue.SimpleQueue()
        self._built = Built()
        self._baseline: Snapshot | None = None
        self._started = 0.0
        self._closed = False
        self._unchecked = threading.Event()
        self._idle = threading.Event()
        self._threads = [
            threading.Thread(target=t, daemon=True) for t in (self._build, self._check)
        ]

    @property
    def paths_seen(self) -> int:
        return len(self._cache.stamps)

    def start(self) -> None:
        self._jobs.put(self._reload)
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._closed = True
        self._jobs.put(set())
        self._unchecked.set()
        self._idle.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(2)

    def set_options(self, options: Options) -> None:
        """Another way of looking is not an edit, so the baseline is looked at in that way too."""

        def job() -> None:
            self._options = options
            if snapshot := self._built.snapshot:
                with contextlib.suppress(AxError):
                    self._publish(assemble(snapshot.workspace, options, self._live))

        self._jobs.put(job)

    def set_building(self, building: str) -> None:
        def job() -> None:
            self._building, self._baseline, self._built = building, None, Built()
            self._reload()

        self._jobs.put(job)

    def set_live(self, live: Mapping[str, Live]) -> None:
        def job() -> None:
            if live != self._live:
                self._live = live
                self._reload()

        self._jobs.put(job)

    def set_provider(self, provider: str | None) -> None:
        self._provider = provider
        self._unchecked.set()

    def hold(self, held: bool) -> None:
        """Compare every later rebuild with the present one; or again with the one before it."""

        def job() -> None:
            if snapshot := self._built.snapshot:
                self._baseline = snapshot if held else self._baseline
                self._built = replace(self._built, held=held)
                self._publish(snapshot)

        self._jobs.put(job)

    def _build(self) -> None:
        while not self._closed:
            try:
                self._step()
            except Exception as error:
                self._tell(Crashed(error))
        self._watcher.close()

    def _step(self) -> None:
        try:
            jobs = [self._jobs.get(timeout=self._watcher.until_sweep())]
        except queue.Empty:
            jobs = []
        self._started = time.perf_counter()
        while not self._jobs.empty():
            jobs.append(self._jobs.get())
        events = {path for job in jobs if isinstance(job, set) for path in job}
        changed = bool(events) and self._watcher.hear(events)
        # A folder that is never quiet must not put the sweep off for ever.
        if not changed and not self._watcher.until_sweep() and self._cache.stamps:
            changed = self._watcher.sweep(lambda: not events and not self._jobs.empty())
            self._started = time.perf_counter()
        self._idle.clear()
        try:
            if changed:
                self._reload()
            for job in jobs:
                if not isinstance(job, set):
                    job()
        finally:
            self._idle.set()
        snapshot = self._built.snapshot
        self._watcher.watch([*self._paths, *(snapshot.plan.roots if snapshot else ())])
        if self._watcher.degraded != self._built.degraded:
            self._say(replace(self._built, degraded=self._watcher.degraded))

    def _reload(self) -> None:
        previous = self._built.snapshot
        try:
            workspace = read_workspace(self._cache, self._paths, self._building)
            if previous and self._options.mode not in workspace.plan.modes:
                self._options = self._options._replace(mode="work")
            if previous and (workspace, self._live) == (previous.workspace, previous.live):
                if self._built.broken:
                    self._say(replace(self._built, broken=None))
                return
            snapshot = assemble(workspace, self._options, self._live)
        except AxError as error:
            self._say(replace(self._built, broken=error))
            return
        if not self._built.held:
            self._baseline = previous
        self._built = replace(self._built, broken=None)
        self._publish(snapshot)

    def _publish(self, snapshot: Snapshot) -> None:
        old = self._baseline
        if old and old.options != snapshot.options:
            try:
                old = self._baseline = assemble(old.workspace, snapshot.options, old.live)
            except AxError:
                old = None
        change = compare(old, snapshot) if old else None
        took_ms = (time.perf_counter() - self._started) * 1000
        self._say(replace(self._built, snapshot=snapshot, change=change, took_ms=took_ms))
        self._unchecked.set()

    def _say(self, built: Built) -> None:
        self._built = built
        self._tell(built)

    def _check(self) -> None:
        def pause() -> None:
            self._idle.wait()
            if self._unchecked.is_set():
                raise _Superseded

        while self._unchecked.wait():
            self._unchecked.clear()
            snapshot, provider = self._built.snapshot, self._provider
            if self._closed:
                return
            if snapshot is None or self._unchecked.wait(_SETTLE_SECONDS):
                continue
            try:
                self._tell(Checked(snapshot, provider, check(snapshot, provider, pause)))
            except _Superseded:
                pass
            except Exception as error:
                self._tell(Crashed(error))
