"""The files that hold runs: summarised once, and followed as they grow.

The unit of reading is a group, which is one file, or all the segments of one ledger.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from blake3 import blake3

from shelfscope.runs.formats import Group
from shelfscope.runs.ledger import SEGMENT
from shelfscope.runs.library.cache import SummaryCache, code_stamp
from shelfscope.runs.library.groups import (
    FullReading,
    ProjectGroup,
    ReadingRules,
    read_in_processes,
    read_once,
)
from shelfscope.runs.model import Run
from shelfscope.runs.summary import FileSummary, Summary

# So many groups stay open after they were last used, so that going back to one is quick.
FEW_GROUPS = 4
# Below these sizes, using the cache or starting processes takes longer than reading the files.
_MIN_BYTES_TO_CACHE = 256 * 1024
_MIN_BYTES_TO_CACHE_COPY = 50_000
_MIN_BYTES_FOR_PROCESSES = 32 * 1024 * 1024
_NO_TURNS: frozenset[str] = frozenset()
# A file with one of these problems may be read next time, although it has not changed.
_PASSING_PROBLEMS = ("unreadable", "too-large", "reader-failed")


class _Stamp(NamedTuple):
    """What the file system says of a group. It changes whenever the group does."""

    modified: int
    size: int
    inode: int


class _OpenGroup(NamedTuple):
    """A group that was read in full, whose reader can go on from where it stopped."""

    stamp: _Stamp
    group: Group
    summary: FileSummary


class _OwnPart(NamedTuple):
    """A group's summary without the turns, `copied`, that it took from another group."""

    stamp: _Stamp
    copied: frozenset[str]
    summary: FileSummary


def _stamp(files: Sequence[str]) -> _Stamp:
    # A database's newest rows are in its write-ahead log.
    logs = [f"{file}-wal" for file in files if file.endswith(".db")]
    found = []
    for path in [*files, *logs]:
        with contextlib.suppress(OSError):
            found.append(os.stat(path))
    return _Stamp(
        modified=max((each.st_mtime_ns for each in found), default=0),
        size=sum(each.st_size for each in found),
        inode=sum(each.st_ino for each in found),
    )


def _grouped(files: Sequence[str]) -> dict[str, list[str]]:
    """The files of each group. A group's name is its file's path, or its ledger's folder."""
    groups = defaultdict(list)
    for file in sorted(set(files)):
        folder, name = os.path.split(file)
        groups[folder if SEGMENT.fullmatch(name) else file].append(file)
    return dict(groups)


def _is_lasting(summary: FileSummary) -> bool:
    """Whether reading the same bytes again would give the same summary, even one with no runs."""
    return bool(summary.runs) or all(p.code not in _PASSING_PROBLEMS for p in summary.problems)


def _copies(runs: Sequence[Summary]) -> Iterator[tuple[Summary, frozenset[str], str]]:
    """Each run that copies turns from an earlier run, with the turns' ids and that run's id."""
    seen: set[str] = set()
    copying = []
    for run in runs:
        if not seen.isdisjoint(run.turn_ids):
            copying.append((run, frozenset(seen.intersection(run.turn_ids))))
        if run is not runs[-1]:
            seen.update(run.turn_ids)
    if not copying:
        return
    # One copied turn is enough to find the earliest run that has it.
    samples = {min(copied) for _, copied in copying}
    owners: dict[str, str] = {}
    for run in runs:
        for turn_id in samples.intersection(run.turn_ids):
            owners.setdefault(turn_id, run.id)
    for run, copied in copying:
        yield run, copied, owners[min(copied)]


class RunFiles:
    """The summaries of a set of files, and the groups among them that are open.

    A large first reading is split among `processes`. While `update` works, `done` and `total`
    count bytes, and `being_read` is the group that was last read in full.
    """

    def __init__(self, rules: ReadingRules, processes: int) -> None:
        self.done = 0
        self.total = 0
        self.being_read: Group | None = None
        # Each group's summary, with any turns that it copied.
        self.summaries: dict[str, FileSummary] = {}
        self.rules = rules
        self._processes = processes
        self._cache = SummaryCache()
        self._groups: dict[str, list[str]] = {}
        self._stamps: dict[str, _Stamp] = {}
        self._own_parts: dict[str, _OwnPart] = {}
        # By a group's name and the turns that it leaves out. The last was used most recently.
        self._open: dict[tuple[str, frozenset[str]], _OpenGroup] = {}
        self._in_use: set[str] = set()
        self._is_first_update = True

    def runs(self) -> Iterator[Summary]:
        """Every run, without the turns that it copied from another."""
        for name, summary in self.summaries.items():
            own_part = self._own_parts.get(name)
            yield from (own_part.summary if own_part else summary).runs

    def update(
        self, files: Sequence[str], to_open: int, hint: str, tick: Callable[[], None]
    ) -> bool:
        """Read what is new in `files`, and forget all others. True if anything changed.

        The first `to_open` of the changed groups are read in full, so that opening them reads
        nothing again. Those with `hint` in their paths come first, and then the newest.
        """
        groups = _grouped(files)
        stamps = {name: _stamp(group) for name, group in groups.items()}
        unchanged = {
            name: summary
            for name, summary in self.summaries.items()
            if stamps.get(name) == self._stamps[name]
        }
        changed = [name for name in stamps if name not in unchanged]
        is_any_gone = not self._stamps.keys() <= stamps.keys()
        if is_any_gone or self._is_first_update:
            self._cache.forget_missing(stamps)
        self._is_first_update = False
        self._groups = groups
        self._stamps = stamps
        self.summaries = unchanged
        if not changed and not is_any_gone:
            return False
        changed.sort(key=lambda name: (hint in name, stamps[name]), reverse=True)
        self._close_unused()
        likely = set(changed[:to_open]) | {name for name, _ in self._open}
        self._read(changed, likely, tick)
        self._remove_copies(likely)
        return True

    def forget_missing(self) -> None:
        """Remove from the cache what it holds of files that are gone."""
        self._cache.forget_missing(())

    def has_changed(self, name: str) -> bool:
        """Whether the group's files have changed since the last update."""
        return name in self._groups and _stamp(self._groups[name]) != self._stamps[name]

    def open(self, name: str, tick: Callable[[], None]) -> list[Run]:
        """The group's runs in full, as of the last update."""
        if name not in self._groups:
            return []
        self._in_use.add(name)
        copied = self._own_parts[name].copied if name in self._own_parts else _NO_TURNS
        return self._follow(name, copied, lambda more: tick()).group.runs

    def full_reading(self, name: str) -> FullReading:
        """What is needed to read the group in full, without keeping it open here."""
        copied = self._own_parts[name].copied if name in self._own_parts else _NO_TURNS
        return FullReading(name, self._groups.get(name, ()), self.rules, copied)

    def _cache_stamp(self, name: str) -> str:
        """What a cached summary depends on: the group's files, the code, and `[runs] failed`.

        Prices are not among these, because a summary holds tokens and no costs.
        """
        patterns = [pattern.pattern for pattern in self.rules.failed]
        return f"{tuple(self._stamps[name])} {code_stamp()} {patterns!a}"

    def _close_unused(self) -> None:
        """Close all groups but the last few, and those that were opened since the last change."""
        for key in list(self._open)[:-FEW_GROUPS]:
            if key[0] not in self._in_use:
                del self._open[key]
        self._in_use = set()

    def _read(self, names: list[str], likely: set[str], tick: Callable[[], None]) -> None:
        """Summarise these groups. Those that are `likely` to be opened are read in full."""
        # An open group is followed directly, because the cache has not seen its new lines.
        closed = [name for name in names if (name, _NO_TURNS) not in self._open]
        self.summaries |= self._cache.get({name: self._cache_stamp(name) for name in closed})
        unread = [name for name in names if name not in self.summaries]
        self.done = 0
        self.total = sum(self._stamps[name].size for name in unread)

        def progress(more: int) -> None:
            self.done += more
            tick()

        try:
            self._read_in_processes([name for name in unread if name not in likely])
            for name in unread:
                if name in likely:
                    self.summaries[name] = self._follow(name, _NO_TURNS, progress).summary
                elif name not in self.summaries:
                    self.summaries[name] = read_once(name, self._groups[name], self.rules)
                    progress(self._stamps[name].size)
        finally:
            # What was read before an interruption is kept too.
            if self.total > _MIN_BYTES_TO_CACHE:
                self._cache.put(
                    (name, self._cache_stamp(name), self.summaries[name])
                    for name in set(closed).intersection(unread, self.summaries)
                    if _is_lasting(self.summaries[name])
                )

    def _read_in_processes(self, names: list[str]) -> None:
        """Summarise these groups in parallel, if there is enough to read for that to pay."""
        is_large = sum(self._stamps[name].size for name in names) > _MIN_BYTES_FOR_PROCESSES
        if self._processes > 1 and is_large and len(names) > FEW_GROUPS:
            groups = {name: self._groups[name] for name in names}
            self.summaries |= read_in_processes(groups, self.rules, self._processes)

    def _follow(
        self, name: str, copied: frozenset[str], progress: Callable[[int], None]
    ) -> _OpenGroup:
        """Read a group in full and keep it open. Of an open group, only the new lines are read."""
        opened = self._open.pop((name, copied), None)
        if opened is None or opened.stamp != self._stamps[name]:
            group = opened.group if opened else ProjectGroup(name, self.rules, copied)
            self.being_read = group
            opened = _OpenGroup(self._stamps[name], group, group.read(self._groups[name], progress))
        self._open[name, copied] = opened
        return opened

    def _remove_copies(self, likely: set[str]) -> None:
        """Count each request once: for the run that started first, or else was written first."""
        runs = [run for summary in self.summaries.values() for run in summary.runs if run.turn_ids]
        runs.sort(key=lambda run: (run.started, self._stamps[run.group].modified, run.turns))
        own_parts = {}
        for run, copied, parent in _copies(runs):
            stamp = self._stamps[run.group]
            known = self._own_parts.get(run.group)
            if known and known.stamp == stamp and known.copied == copied:
                own_parts[run.group] = known
                continue
            summary = self._summary_without(run.group, copied, run.group in likely)
            forks = [
                each if each.parent else each._replace(parent=parent, is_fork=True)
                for each in summary.runs
            ]
            own_parts[run.group] = _OwnPart(stamp, copied, summary._replace(runs=forks))
        self._own_parts = own_parts

    def _summary_without(self, name: str, copied: frozenset[str], is_likely: bool) -> FileSummary:
        """The group's summary when the `copied` turns are left out."""
        if (name, copied) in self._open:
            return self._follow(name, copied, lambda more: None).summary
        digest = blake3(ascii(sorted(copied)).encode()).hexdigest(8)
        stamp = f"{self._cache_stamp(name)} {digest}"
        if cached := self._cache.get({name: stamp}, without_copies=True):
            return cached[name]
        if is_likely:
            summary = self._follow(name, copied, lambda more: None).summary
        else:
            group = ProjectGroup(name, self.rules, copied, summary_only=True)
            summary = group.read(self._groups[name])
        if self._stamps[name].size > _MIN_BYTES_TO_CACHE_COPY:
            self._cache.put([(name, stamp, summary)], without_copies=True)
        return summary
