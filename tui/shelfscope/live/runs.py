"""Keeps the runs, and all that is shown of one of them, current."""

import contextlib
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.cache_breaks import CacheBreak, cache_breaks
from shelfscope.analysis.runs.diagnoses import diagnoses
from shelfscope.analysis.runs.locations import RunLocations, belongs_to, child_of
from shelfscope.analysis.runs.replay import Replay, ReplayedCall, replay
from shelfscope.analysis.runs.usage import Usage, usage_table
from shelfscope.calls.store import Store
from shelfscope.calls.stored_runs import RunsInStore
from shelfscope.core.errors import AxError
from shelfscope.hosts import registry
from shelfscope.live.host import HostBuilt
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.runs.archive import Archive
from shelfscope.runs.model import STORE, Event, Run
from shelfscope.runs.summary import Summary
from shelfscope.sources.findings import Finding
from shelfscope.sources.snapshot import Snapshot

# The chosen run's file is looked at this often.
_FOLLOW_EVERY = 0.04
# A look at all the others is followed by a pause this many times as long, within these seconds.
_IDLE_PAUSE, _LEAST_PAUSE, _LONGEST_PAUSE = 500, 0.25, 5.0
# After a run of more steps than this is shown, the screen is left the interpreter for a moment.
_MANY_STEPS, _DRAWING_SECONDS = 10_000, 0.05
_PROGRESS_EVERY = 0.2
_LOOK_FOR_FILES_EVERY = 1.0


class RunSelection(NamedTuple):
    """What the pane is looking at. `unfolded` are the ids of calls whose sub-agents it shows."""

    snapshot: Snapshot
    sought: RunLocations
    host: HostBuilt | None = None
    chosen: tuple[str, str] | None = None
    unfolded: frozenset[str] = frozenset()
    query: str = ""

    def is_same(self, other: "RunSelection | None") -> bool:
        return other is not None and other.snapshot is self.snapshot and other[1:] == self[1:]


@dataclass(frozen=True)
class RunsState:
    """`progress` is the bytes read and to read. What is known of `run` arrives after it."""

    runs: Sequence[Summary] = ()
    problems: Sequence[Finding] = ()
    store_error: AxError | None = None
    usage: Sequence[Usage] = ()
    progress: tuple[int, int] | None = None
    run: Run | None = None
    children: Mapping[str, Run] = field(default_factory=dict)
    matches: Sequence[Event] | None = None
    breaks: Mapping[int, CacheBreak] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    replay: Replay | None = None


class _GiveUp(BaseException):
    """Not a failure, so it passes the handlers of those."""


class RunFollower:
    """One thread runs `work`, which calls `tell` from there with each new state."""

    def __init__(
        self, store: Store, named: Sequence[str], tell: Callable[[RunsState], object]
    ) -> None:
        self.found, self.in_view = RunsState(), True
        self._archive = Archive(RunsInStore(store), registry.run_formats())
        self._named, self._tell = named, tell
        self._wanted: RunSelection | None = None
        self._done: RunSelection | None = None
        self._files: tuple[RunLocations | None, float, list[str]] = None, 0.0, []
        self._chosen: Summary | None = None
        self._judged: tuple[Snapshot | None, list[ReplayedCall]] = None, []
        self._wake = threading.Event()
        self._closed = False
        self._told = 0.0

    def want(self, wanted: RunSelection) -> None:
        if not wanted.is_same(self._wanted):
            self._wanted = wanted
        self._wake.set()

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def work(self) -> None:
        next_look = 0.0
        while not self._closed:
            is_woken = self._wake.wait(_FOLLOW_EVERY if self.in_view else None)
            if not (is_woken or time.monotonic() > next_look or self._has_moved()):
                continue
            self._wake.clear()
            started, wanted, next_look = time.thread_time(), self._wanted, 0.0
            with contextlib.suppress(_GiveUp):
                if wanted and not self._closed and not self._step(wanted):
                    pause = (time.thread_time() - started) * _IDLE_PAUSE
                    next_look = time.monotonic() + min(max(_LEAST_PAUSE, pause), _LONGEST_PAUSE)

    def _has_moved(self) -> bool:
        return self._chosen is not None and self._archive.has_moved(self._chosen.group)

    def _step(self, wanted: RunSelection) -> bool:
        self._told = time.monotonic()
        if self._files[0] != wanted.sought or self._told - self._files[1] > _LOOK_FOR_FILES_EVERY:
            self._files = wanted.sought, self._told, wanted.sought.files()
        has_grown = self._archive.refresh(
            self._files[2], self._named, partial(self._progress, wanted)
        )
        if has_grown or self._done is not wanted:
            # What fails is not tried again until something changes.
            self._done = wanted
            try:
                self._look(wanted)
            except AxError as error:
                self._say(store_error=error)
            except _GiveUp:
                self._done = None
                raise
        return has_grown

    def _listed(self, wanted: RunSelection) -> list[Summary]:
        runs = wanted.sought.keeps(self._archive.runs)
        if wanted.host:
            runs = [run for run in runs if run.source == wanted.host.context.host]
        if set(self._named) <= set(wanted.snapshot.plan.run_files):
            # Only recorded runs were asked for.
            return [run for run in runs if run.source != STORE]
        return runs

    def _look(self, wanted: RunSelection) -> None:
        """The quickest things first, so that the screen never waits for the slowest."""

        def pause() -> None:
            if self._closed or self._wanted is not wanted:
                raise _GiveUp

        def pause_or_follow() -> None:
            pause()
            if self._has_moved():
                raise _GiveUp

        archive, runs, before = self._archive, self._listed(wanted), self.found
        listing: dict[str, Any] = {
            "runs": runs,
            "problems": archive.problems,
            "store_error": archive.store_error,
        }
        chosen = self._chosen = next(
            (run for run in runs if run.identity == wanted.chosen), next(iter(runs), None)
        )
        if not (chosen and before.run and before.run.identity == chosen.identity):
            before = self.found = RunsState(usage=before.usage)
            self._judged = None, []
            self._say(**listing)
        run = archive.open(chosen, pause) if chosen else None
        self._say(
            **listing, run=run, progress=None, children=self._children(run, runs, wanted.unfolded)
        )
        if run and len(run.events) > _MANY_STEPS:
            self._wake.wait(_DRAWING_SECONDS)
        if wanted.host:
            self._say(usage=usage_table(runs, wanted.host.context, wanted.host.seen.servers))
        else:
            ours = [
                r for r in runs if r.file in self._named or belongs_to(r, wanted.snapshot.plan.root)
            ]
            self._say(usage=usage_table(ours, catalog_context(wanted.snapshot)))
        if run:
            self._say(matches=timeline.search(run, wanted.query, pause) if wanted.query else None)
            breaks = cache_breaks(
                run, {n: b for n, b in before.breaks.items() if n < len(run.turns) - 1}
            )
            pause()
            self._say(breaks=breaks, findings=diagnoses(run, breaks))
            if self._judged[0] is not wanted.snapshot:
                self._judged = wanted.snapshot, []
            self._say(replay=replay(run, wanted.snapshot, pause_or_follow, self._judged[1]))

    def _children(
        self, run: Run | None, runs: Sequence[Summary], unfolded: frozenset[str]
    ) -> dict[str, Run]:
        children: dict[str, Run] = {}
        parents = [run] if run and unfolded else []
        for parent in parents:
            for call in parent.calls:
                child = (
                    child_of(parent, call, runs)
                    if call.id in unfolded and call.id not in children
                    else None
                )
                if child:
                    children[call.id] = self._archive.open(child)
                    parents.append(children[call.id])
        return children

    def _progress(self, wanted: RunSelection) -> None:
        if self._closed:
            raise _GiveUp
        if time.monotonic() - self._told > _PROGRESS_EVERY:
            self._say(runs=self._listed(wanted), progress=(self._archive.done, self._archive.total))
            group = self._archive.being_read
            if group and not self.found.run and list(self._named) == [group.name]:
                # A large file that was asked for shows its start while the rest is read.
                self._say(run=next(iter(group.so_far()), None))

    def _say(self, **news: Any) -> None:
        self.found, self._told = replace(self.found, **news), time.monotonic()
        self._tell(self.found)
