"""Keeps the list of runs, and the analysis of the open run, up to date."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from shelfscope.analysis.listing.rows import rows_of
from shelfscope.analysis.listing.titles import titles_of
from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.replay import ReplayedCall, replay
from shelfscope.analysis.runs.report import run_report
from shelfscope.analysis.runs.usage import Usage, usage_of_runs, usage_table
from shelfscope.base.errors import AxError
from shelfscope.live.runs import RunSelection, RunsState
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.prompts.prices import Prices
from shelfscope.runs.library import Families, RunLibrary, Scope, belongs_to, child_of
from shelfscope.runs.library.files import FEW_GROUPS
from shelfscope.runs.model import Run
from shelfscope.runs.recordings.folder import latest_sizes
from shelfscope.runs.summary import Summary
from shelfscope.sources.snapshot import Snapshot

# Seconds between polls of the selected run's file.
_FOLLOW_EVERY = 0.04
# After polling all files, wait this many times as long as that took, within these seconds.
_IDLE_FACTOR, _MIN_PAUSE, _MAX_PAUSE = 500, 0.25, 5.0
# After publishing a run with more events than this, release the GIL so that the UI can draw.
_MANY_EVENTS, _DRAWING_SECONDS = 10_000, 0.05
# While files are read, list them again after these seconds, or this many times what that took.
_PROGRESS_EVERY, _PROGRESS_FACTOR = 0.2, 4
_LIST_FILES_EVERY = 1.0


def _with_identity(runs: Sequence[Summary], identity: tuple[str, str]) -> Summary | None:
    return next((run for run in runs if run.identity == identity), None)


class _Superseded(BaseException):
    """Abandons work that is out of date. It is not an Exception, so error handlers ignore it."""


class RunFollower:
    """Follows the library's runs. One thread runs `work`, and calls `publish` with each state."""

    def __init__(self, library: RunLibrary, publish: Callable[[RunsState], object]) -> None:
        self.found = RunsState()
        self.in_view = True
        self._library = library
        self._on_state = publish
        self._wanted: RunSelection | None = None
        self._done: RunSelection | None = None
        self._files: tuple[Scope | None, float, list[str]] = None, 0.0, []
        self._chosen: Summary | None = None
        # The run that was last looked for during this reading of the files.
        self._opened_early: tuple[str, str] | None = None
        self._replayed: tuple[Snapshot | None, list[ReplayedCall]] = None, []
        # The latest listing, and the selection that it was made for.
        self._listed: tuple[RunSelection, RunsState] | None = None
        self._wake = threading.Event()
        self._closed = False
        self._recordings: dict[str, int] = {}
        self._published_at = 0.0
        self._progress_pause = _PROGRESS_EVERY

    def want(self, wanted: RunSelection) -> None:
        if not wanted.is_same(self._wanted):
            self._wanted = wanted
        self._wake.set()

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def work(self) -> None:
        next_poll = 0.0
        while not self._closed:
            is_woken = self._wake.wait(_FOLLOW_EVERY if self.in_view else None)
            is_due = is_woken or time.monotonic() > next_poll or self._selected_file_changed()
            if not (self._recordings_changed() or is_due):
                continue
            self._wake.clear()
            started = time.thread_time()
            wanted = self._wanted
            next_poll = 0.0
            with contextlib.suppress(_Superseded):
                if wanted and not self._closed and not self._step(wanted):
                    pause = (time.thread_time() - started) * _IDLE_FACTOR
                    next_poll = time.monotonic() + min(max(_MIN_PAUSE, pause), _MAX_PAUSE)

    def _selected_file_changed(self) -> bool:
        return self._chosen is not None and self._library.has_changed(self._chosen)

    def _recordings_changed(self) -> bool:
        """A new recording is noticed at once, and not only when all files are next listed."""
        if self._wanted is None:
            return False
        was = self._recordings
        self._recordings = latest_sizes(self._wanted.scope.folder)
        if was.keys() != self._recordings.keys():
            self._files = None, 0.0, []
        return was != self._recordings

    def _step(self, wanted: RunSelection) -> bool:
        self._published_at = time.monotonic()
        self._opened_early = None
        if (
            self._files[0] != wanted.scope
            or self._published_at - self._files[1] > _LIST_FILES_EVERY
        ):
            self._files = wanted.scope, self._published_at, self._library.files_in(wanted.scope)
        has_grown = self._library.update(
            wanted.scope, self._files[2], to_open=FEW_GROUPS, tick=partial(self._progress, wanted)
        )
        if has_grown:
            self._listed = None
        if self._wanted and self._wanted.scope == wanted.scope:
            # The user may have opened or left a run while the files were read.
            wanted = self._wanted
        if has_grown or self._done is not wanted:
            # A failure is not retried until something changes.
            self._done = wanted
            try:
                self._analyse(wanted)
            except AxError as error:
                self._publish(self._listing(wanted), store_error=error)
            except _Superseded:
                self._done = None
                raise
        return has_grown

    def _listing(self, wanted: RunSelection) -> RunsState:
        """What the table of runs shows. Opening a run, or searching it, leaves it as it is."""
        if self._listed:
            was, listing = self._listed
            if was.scope == wanted.scope and was.snapshot is wanted.snapshot:
                return listing
        runs = wanted.scope.keeps(self._library.runs)
        prices = Prices(wanted.snapshot.plan.prices)
        titles = titles_of(runs)
        listing = RunsState(
            families=Families(runs),
            rows=rows_of(runs, prices, titles=titles),
            titles=titles,
            scope=wanted.scope,
            prices=prices,
            problems=self._library.problems,
            store_error=self._library.store_error,
        )
        self._listed = wanted, listing
        return listing

    def _run_to_open(self, wanted: RunSelection, listing: RunsState) -> Summary | None:
        """A run that was opened for being the only one stays open when others come."""
        if wanted.opened:
            return _with_identity(listing.runs, wanted.opened)
        if not wanted.opens_only_run:
            return None
        listed = [row.run for row in listing.rows]
        if self._chosen and (still_open := _with_identity(listed, self._chosen.identity)):
            return still_open
        named = [run for run in listed if run.file in wanted.scope.named]
        candidates = named or listed
        return candidates[0] if len(candidates) == 1 else None

    def _analyse(self, wanted: RunSelection) -> None:
        """Publishes the quickest results first, so that the screen never waits for the slowest."""

        def stop_if_superseded() -> None:
            if self._closed or self._wanted is not wanted:
                raise _Superseded

        def stop_if_superseded_or_grown() -> None:
            stop_if_superseded()
            if self._selected_file_changed():
                raise _Superseded

        library = self._library
        listing = self._listing(wanted)
        runs, families, prices = listing.runs, listing.families, listing.prices
        chosen = self._chosen = self._run_to_open(wanted, listing)
        before = self.found
        if not (chosen and before.run and before.run.identity == chosen.identity):
            before = before.without_run()
            self._replayed = None, []
        run = library.open(chosen, stop_if_superseded) if chosen else None
        marked = _with_identity(runs, wanted.marked) if wanted.marked else None
        self._publish(
            listing,
            usage=before.usage,
            marked=library.open(marked, stop_if_superseded) if marked else None,
            run=run,
            children=self._children(run, runs, wanted.unfolded),
            matches=before.matches,
            report=before.report,
            replay=before.replay,
        )
        if run and len(run.events) > _MANY_EVENTS:
            self._wake.wait(_DRAWING_SECONDS)
        if run:
            query = wanted.query
            self._publish(
                matches=timeline.search(run, query, stop_if_superseded) if query else None
            )
            known = {n: b for n, b in before.breaks.items() if n < len(run.turns) - 1}
            folder = wanted.scope.folder
            # New steps go before the report of a very long run, which takes over a second.
            is_long = before.report and len(run.events) > _MANY_EVENTS
            pause = stop_if_superseded_or_grown if is_long else stop_if_superseded
            prompt = before.report.first_prompt if before.report else None
            self._publish(report=run_report(run, families, prices, folder, known, pause, prompt))
        stop_if_superseded()
        self._publish(usage=self._usage(wanted, runs))
        if run:
            if self._replayed[0] is not wanted.snapshot:
                self._replayed = wanted.snapshot, []
            self._publish(
                replay=replay(run, wanted.snapshot, stop_if_superseded_or_grown, self._replayed[1])
            )

    def _usage(self, wanted: RunSelection, runs: Sequence[Summary]) -> list[Usage]:
        if wanted.host:
            of_host = [run for run in runs if run.agent == wanted.host.context.host]
            return usage_table(of_host, wanted.host.context, wanted.host.prediction.servers)
        ours = [
            r
            for r in runs
            if r.file in wanted.scope.named or belongs_to(r, wanted.snapshot.plan.root)
        ]
        return usage_of_runs(ours, catalog_context(wanted.snapshot))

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
                    children[call.id] = self._library.open(child)
                    parents.append(children[call.id])
        return children

    def _progress(self, reading: RunSelection) -> None:
        """Keep the screen useful while files are read: list what is known, and open a run of it."""
        wanted = self._wanted or reading
        done, total = self._library.progress
        if self._closed or (wanted.scope != reading.scope and done < total):
            raise _Superseded
        if wanted.opened and not (self.found.run and self.found.run.identity == wanted.opened):
            self._open_early(wanted.opened)
        started = time.monotonic()
        if started - self._published_at < self._progress_pause:
            return
        self._listed = None
        listing = self._listing(reading)
        self._progress_pause = max(_PROGRESS_EVERY, (time.monotonic() - started) * _PROGRESS_FACTOR)
        self._publish(
            families=listing.families,
            rows=listing.rows,
            titles=listing.titles,
            scope=listing.scope,
            prices=listing.prices,
            progress=(done, total),
        )
        if wanted.opens_only_run and not self.found.run and len(wanted.scope.named) == 1:
            # Show the start of a large file that the user named while the rest is read.
            self._publish(run=self._library.run_so_far(wanted.scope.named[0]))

    def _open_early(self, identity: tuple[str, str]) -> None:
        """Show a listed run's steps at once. Its report waits for the files of its sub-agents."""
        summary = _with_identity(self.found.runs, identity)
        if summary is None or identity == self._opened_early:
            return
        self._opened_early = identity
        runs, _ = self._library.read_apart(summary, self._stop_if_closed)
        run = next((run for run in runs if run.identity == identity), None)
        self._publish(self.found.without_run(), run=run)

    def _stop_if_closed(self) -> None:
        if self._closed:
            raise _Superseded

    def _publish(self, start: RunsState | None = None, **changes: Any) -> None:
        """Publish `changes` to `start`, or else to the state that was last published."""
        self.found = replace(start or self.found, **changes)
        self._published_at = time.monotonic()
        self._on_state(self.found)
