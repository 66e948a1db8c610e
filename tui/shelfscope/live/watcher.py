"""Watches files for changes.

File events are fast, but some get lost: behind links, when a root is recreated, or past the inotify
limit. So an event only triggers a check, and a slow poll of the files' stamps backs it up.
"""

import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence

from shelfscope.base.findings import as_prefix
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.plan import is_within

# The listener wakes this often, and reports after one to two steps. So it sets both the delay of a
# save and most of what an idle app costs.
_STEP_MS = 11
_BURST_MS = 200
_LEAST_PAUSE, _LONGEST_IDLE_PAUSE = 0.5, 1.5
# A sweep is followed by a pause this many times as long, which bounds its share of a core.
_IDLE_PAUSE, _LOST_EVENTS_PAUSE, _DEGRADED_PAUSE = 2500, 120, 10
# A change that raised no event, as on a network drive, turns on full sweeps for this long.
_LOST_EVENTS_SECONDS = 600
_PATHS_PER_SWEEP = 128
_RETRY_SECONDS = 5.0


class Watcher:
    """Keeps a FileCache current. It belongs to one thread; `on_events` comes from another."""

    def __init__(self, cache: FileCache, on_events: Callable[[set[str]], None]) -> None:
        self.degraded: str | None = None
        self._cache = cache
        self._on_events = on_events
        self._aliases: dict[str, str] = {}
        self._watched: list[str] | None = None
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None
        self._retry_at = 0.0
        self._sweep_at = 0.0
        self._settled: object = None
        self._needs_full_sweep, self._events_lost_until = True, 0.0
        # Paths that raise no events, and the other paths that this round has yet to poll.
        self._unwatched: list[str] = []
        self._to_poll: list[str] = []

    def watch(self, roots: Sequence[str]) -> None:
        """Listen below `roots` and behind their links. Cheap when nothing has changed."""
        retry = self.degraded is not None and time.monotonic() > self._retry_at
        known = (roots, len(self._cache.stamps), dict(self._cache.links))
        if known == self._settled and self._watched is not None and not retry:
            return
        self._settled, self._to_poll = known, []
        real = {root: os.path.realpath(root) for root in _outermost(roots)}
        self._aliases = {p: to for p, to in (real | self._cache.links).items() if p != to}
        folders = [folder for folder in real.values() if os.path.isdir(folder)]
        for target in set(self._aliases.values()):
            folder = target if os.path.isdir(target) else os.path.dirname(target)
            # A folder above the workspace may be huge; the sweep covers what is linked there.
            if os.path.exists(target) and not any(is_within(r, folder) for r in real.values()):
                folders.append(folder)
        folders = _outermost(folders)
        if (folders != self._watched or retry) and not self._cache.closed:
            self._stop.set()
            self._watched, self._stop = folders, threading.Event()
            self._thread = threading.Thread(
                target=self._listen, args=(folders, self._stop, self._thread), daemon=True
            )
            self._thread.start()

    def close(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()

    def _listen(
        self, folders: list[str], stop: threading.Event, previous: threading.Thread | None
    ) -> None:
        from watchfiles import watch

        if previous:
            previous.join()
        started, listening = time.monotonic(), False
        try:
            for changes in watch(
                *folders,
                watch_filter=None,
                step=_STEP_MS,
                debounce=_BURST_MS,
                stop_event=stop,
                rust_timeout=500,
                yield_on_timeout=True,
            ):
                if not listening:
                    # Whatever happened while this was starting raised no event.
                    listening, self.degraded = True, None
                    self._needs_full_sweep, self._sweep_at = True, 0.0
                elif not changes:
                    continue
                self._on_events({path for _, path in changes})
        except Exception as error:
            limit = any(sign in str(error) for sign in ("limit", "os error 28", "os error 24"))
            self.degraded = "the inotify limit is reached" if limit else "file events failed"
            took = 0 if listening else time.monotonic() - started
            self._retry_at = time.monotonic() + max(_RETRY_SECONDS, took * _LOST_EVENTS_PAUSE)
            self._sweep_at = 0.0
            self._on_events(set())

    def apply_events(self, events: set[str]) -> bool:
        """Refresh the paths of some events. Returns whether a reload is needed."""
        cache = self._cache
        paths = set(events)
        for alias, target in self._aliases.items():
            paths |= {alias + path[len(target) :] for path in events if is_within(path, target)}
        if not events.isdisjoint(self._watched or ()):
            # The folder may be a new one under the old name, which nothing watches.
            self._watched = None
        folders = tuple(as_prefix(p) for p in paths if cache.was_folder(p))
        below = [path for path in cache.stamps if path.startswith(folders)] if folders else []
        return cache.refresh([*paths, *cache.moved(below)])

    def until_sweep(self) -> float:
        return max(self._sweep_at - time.monotonic(), 0.0)

    def _pause_factor(self) -> int:
        if self.degraded:
            return _DEGRADED_PAUSE
        return _LOST_EVENTS_PAUSE if time.monotonic() < self._events_lost_until else _IDLE_PAUSE

    def _paths_to_sweep(self) -> list[str]:
        """All, if events may have gone missing. Otherwise those that raise none, and a few more."""
        if self._needs_full_sweep or self._pause_factor() != _IDLE_PAUSE:
            return list(self._cache.stamps)
        if not self._to_poll:
            # Poll the roots: a folder that is deleted and recreated loses its watch.
            watched = tuple(map(as_prefix, [*(self._watched or ()), *self._watched_aliases()]))
            self._unwatched = [p for p in self._cache.stamps if not p.startswith(watched)]
            self._unwatched += self._cache.links
            self._to_poll = [p for p in self._cache.stamps if p.startswith(watched)]
        few, self._to_poll = self._to_poll[:_PATHS_PER_SWEEP], self._to_poll[_PATHS_PER_SWEEP:]
        return [*self._unwatched, *few]

    def _watched_aliases(self) -> list[str]:
        watched = tuple(map(as_prefix, self._watched or ()))
        return [alias for alias, to in self._aliases.items() if as_prefix(to).startswith(watched)]

    def sweep(self, interrupted: Callable[[], bool]) -> bool:
        """Compare stamps with the disk. Returns whether a reload is needed."""
        paths, was_full = self._paths_to_sweep(), self._needs_full_sweep
        started, self._needs_full_sweep = time.thread_time(), False
        moved: list[str] = []
        for at in range(0, len(paths), 256):
            if interrupted():
                self._needs_full_sweep |= was_full
                self._sweep_at = time.monotonic() + _LEAST_PAUSE
                return False
            moved += self._cache.moved(paths[at : at + 256])
        pause = (time.thread_time() - started) * self._pause_factor()
        if self._needs_full_sweep or (was_full and not self.degraded):
            # A full sweep's time does not predict the next sweep's.
            pause = 0
        elif self._pause_factor() == _IDLE_PAUSE:
            pause = min(pause, _LONGEST_IDLE_PAUSE)
        self._sweep_at = time.monotonic() + max(_LEAST_PAUSE, pause)
        watched = tuple(map(as_prefix, self._watched or ()))
        listened_to = [p for p in moved if as_prefix(os.path.realpath(p)).startswith(watched)]
        if not was_full and any(self._cache.stamps[path] for path in listened_to):
            self._events_lost_until = time.monotonic() + _LOST_EVENTS_SECONDS
        if any(map(self._cache.was_folder, listened_to)) and not self.degraded:
            # A folder changed with no event, so its watch is lost.
            self._watched = None
        if moved:
            self._settled = None
        return self._cache.refresh(moved)


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split(os.sep)):
        if not kept or not is_within(path, kept[-1]):
            kept.append(path)
    return kept
