"""A cache of what was seen on disk, so that a rebuild reads only what changed.

Every path that is looked at gets a stamp, a missing one too. `refresh` drops what is known of the
paths whose stamp has moved, and the next load looks at those again.
"""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

_T = TypeVar("_T")
Stamp: TypeAlias = tuple[int, ...] | None

# File times are coarse, so a second write this soon after the first may leave the stamp as it was.
_COARSE_NS = 10_000_000
_TOO_RECENT: Stamp = ()


class Closed(Exception):
    """The cache was closed while a load was using it."""


class Listing(NamedTuple):
    """One folder. `links` are among its `folders`, and `dangling` links among its `files`."""

    identity: tuple[int, int]
    folders: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    dangling: tuple[str, ...] = ()
    error: str | None = None


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def _stamp(found: os.stat_result | None) -> Stamp:
    return found and (found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino)


class FileCache:
    """It belongs to one thread. Another may set `closed`, which ends a long load.

    Only one that `is_watched` keeps stamps, and so can be refreshed.
    """

    def __init__(self, is_watched: bool = False) -> None:
        self.closed, self._is_watched = False, is_watched
        self.stamps: dict[str, Stamp] = {}
        self.links: dict[str, str] = {}
        self._listings: dict[str, Listing | None] = {}
        self._reads: dict[Hashable, dict[str, Any]] = defaultdict(dict)
        self._walks: dict[Hashable, Any] = {}
        # Those whose reader raised. Nothing is known of them, yet a change to one matters.
        self._unreadable: set[str] = set()

    def _look(self, path: str) -> os.stat_result | None:
        if self.closed:
            raise Closed
        found = _stat(path)
        if self._is_watched:
            recent = found and abs(time.time_ns() - found.st_ctime_ns) < _COARSE_NS
            # An older stamp stays: something that is cached still rests on it.
            self.stamps.setdefault(path, _TOO_RECENT if recent else _stamp(found))
        return found

    def listing(self, path: str) -> Listing | None:
        """None if there is no folder at `path`."""
        if path not in self._listings:
            self._listings[path] = self._list(path)
        return self._listings[path]

    def _list(self, path: str) -> Listing | None:
        found = self._look(path)
        if found is None or not stat.S_ISDIR(found.st_mode):
            return None
        identity = (found.st_dev, found.st_ino)
        folders: list[str] = []
        files: list[str] = []
        links: list[str] = []
        dangling: list[str] = []
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    if not entry.is_symlink():
                        (folders if entry.is_dir() else files).append(entry.name)
                        continue
                    self.links[entry.path] = os.path.realpath(entry.path)
                    target = self._look(entry.path)
                    if target and stat.S_ISDIR(target.st_mode):
                        folders.append(entry.name)
                        links.append(entry.name)
                    else:
                        files.append(entry.name)
                        if target is None:
                            dangling.append(entry.name)
        except OSError as error:
            return Listing(identity, error=error.strerror)
        for names in (folders, files, links, dangling):
            names.sort()
        return Listing(identity, tuple(folders), tuple(files), tuple(links), tuple(dangling))

    def holds(self, folder: str, name: str) -> bool:
        listing = self.listing(folder)
        return listing is not None and (name in listing.files or name in listing.folders)

    def was_folder(self, path: str) -> bool:
        return self._listings.get(path) is not None

    def read(self, reader: Callable[..., _T], path: str, *args: Hashable) -> _T:
        """`reader(path, *args)`, worked out again only when the file has changed."""
        known: dict[str, _T] = self._reads[reader, args]
        if path not in known:
            if self._is_watched:
                self._look(path)
            try:
                known[path] = reader(path, *args)
            except Exception:
                self._unreadable.add(path)
                raise
        return known[path]

    def read_each(
        self, reader: Callable[..., _T], paths: Sequence[str], *args: Hashable
    ) -> list[_T]:
        """`read` for each of `paths`."""
        return [self.read(reader, path, *args) for path in paths]

    def walk(self, walker: Callable[..., _T], *args: Hashable) -> _T:
        """`walker(self, *args)`, worked out again only when some folder's listing has changed."""
        if (walker, args) not in self._walks:
            self._walks[walker, args] = walker(self, *args)
        result: _T = self._walks[walker, args]
        return result

    def moved(self, paths: Iterable[str]) -> list[str]:
        """Those of the known `paths` whose stamp is no longer the one on disk."""
        return [p for p in paths if p in self.stamps and self.stamps[p] != _stamp(_stat(p))]

    def refresh(self, paths: Iterable[str]) -> bool:
        """Forget `paths`, and list their folders again. Says whether a load could now differ."""
        paths = set(paths)
        changed = not self._unreadable.isdisjoint(paths)
        self._unreadable -= paths
        for known in self._reads.values():
            for path in known.keys() & paths:
                del known[path]
                changed = True
        for path in paths:
            self.stamps.pop(path, None)
            self.links.pop(path, None)
        for path in sorted(paths | {os.path.dirname(path) for path in paths}):
            if path not in self._listings:
                continue
            self.stamps.pop(path, None)
            old, new = self._listings[path], self._list(path)
            self._listings[path] = new
            if old != new:
                changed = True
                self._walks.clear()
        return changed
