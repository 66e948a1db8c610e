"""Noticing that files have changed.

The system's events are quick, but they go missing: behind links, when a root is made again, past
the inotify limit. So an event only means "look again", and a slow sweep of every stamp backs it up.
"""

import os
import threading
import time
from collections.abc import Callable, Iterable

from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.plan import is_within

_STEP_MS = 8
_BURST_MS = 200
_LEAST_PAUSE = 0.5
# A sweep is followed by a pause this many times as long, which bounds its share of a core.
_IDLE_PAUSE, _DEGRADED_PAUSE = 120, 10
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

    def watch(self, roots: Iterable[str]) -> None:
        """Listen below `roots` and behind their links. Cheap when they have not changed."""
        real = {root: os.path.realpath(root) for root in _outermost(roots)}
        self._aliases = {p: to for p, to in (real | self._cache.links).items() if p != to}
        folders = [folder for folder in real.values() if os.path.isdir(folder)]
        for target in set(self._aliases.values()):
            folder = target if os.path.isdir(target) else os.path.dirname(target)
            # A folder above the workspace may be huge; the sweep covers what is linked there.
            if os.path.exists(target) and not any(is_within(r, folder) for r in real.values()):
                folders.append(folder)
        folders = _outermost(folders)
        retry = self.degraded is not None and time.monotonic() > self._retry_at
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
                rust_timeout=100,
                yield_on_timeout=True,
            ):
                if not listening:
                    # Whatever happened while this was starting raised no event.
                    listening, self.degraded, self._sweep_at = True, None, 0.0
                elif not changes:
                    continue
                self._on_events({path for _, path in changes})
        except Exception as error:
            limit = any(sign in str(error) for sign in ("limit", "os error 28", "os error 24"))
            self.degraded = "the inotify limit is reached" if limit else "file events failed"
            took = 0 if listening else time.monotonic() - started
            self._retry_at = time.monotonic() + max(_RETRY_SECONDS, took * _IDLE_PAUSE)
            self._sweep_at = 0.0
            self._on_events(set())

    def hear(self, events: set[str]) -> bool:
        """Take in the paths of some events. Says whether a load could now differ."""
        cache = self._cache
        paths = set(events)
        for alias, target in self._aliases.items():
            paths |= {alias + path[len(target) :] for path in events if is_within(path, target)}
        if not events.isdisjoint(self._watched or ()):
            # The folder may be a new one under the old name, which nothing watches.
            self._watched = None
        folders = tuple(os.path.join(p, "") for p in paths if cache.was_folder(p))
        below = [path for path in cache.stamps if path.startswith(folders)] if folders else []
        return cache.refresh([*paths, *cache.moved(below)])

    def until_sweep(self) -> float:
        return max(self._sweep_at - time.monotonic(), 0.0)

    def sweep(self, interrupted: Callable[[], bool]) -> bool:
        """Compare every stamp with the disk. Says whether a load could now differ."""
        started, paths = time.thread_time(), list(self._cache.stamps)
        moved: list[str] = []
        for at in range(0, len(paths), 256):
            if interrupted():
                self._sweep_at = time.monotonic() + _LEAST_PAUSE
                return False
            moved += self._cache.moved(paths[at : at + 256])
        pause = (time.thread_time() - started) * (_DEGRADED_PAUSE if self.degraded else _IDLE_PAUSE)
        self._sweep_at = time.monotonic() + max(_LEAST_PAUSE, pause)
        heard = tuple(os.path.join(folder, "") for folder in self._watched or ())
        listened_to = [
            path for path in moved if os.path.join(os.path.realpath(path), "").startswith(heard)
        ]
        if any(map(self._cache.was_folder, listened_to)) and not self.degraded:
            # A folder changed unheard, so the listener has lost it.
            self._watched = None
        return self._cache.refresh(moved)


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split(os.sep)):
        if not kept or not is_within(path, kept[-1]):
            kept.append(path)
    return kept
