"""A search of all runs in a thread, whose results the screen collects as they come."""

import contextlib
from collections import deque
from collections.abc import Callable

from shelfscope.analysis.listing.search import RunHits, search_runs
from shelfscope.analysis.listing.titles import titles_of
from shelfscope.app.panes.runs.browser.hit_table import MOST_HITS
from shelfscope.live.runs import RunsState
from shelfscope.runs.library import RunLibrary


class _Stopped(BaseException):
    """Ends a search. It is not an Exception, so readers do not report it as a damaged file."""


class Search:
    """Looks for `text` in the listed runs, newest first. One thread runs `work`."""

    def __init__(self, open_library: Callable[[], RunLibrary], found: RunsState, text: str) -> None:
        self.titles: dict[tuple[str, str], str] = {}
        self._open_library = open_library
        self._found = found
        self._text = text
        self._results: deque[RunHits] = deque()
        self._is_stopped = False

    def work(self) -> None:
        if self._found.scope is None:
            return
        runs = sorted(self._found.runs, key=lambda run: run.started, reverse=True)
        self.titles = titles_of(runs)
        with contextlib.suppress(_Stopped):
            # The library that follows the runs belongs to another thread.
            library = self._open_library()
            library.update(self._found.scope, tick=self._pause)
            for result in search_runs(library, runs, self._text, self._pause, MOST_HITS):
                self._results.append(result)

    def stop(self) -> None:
        self._is_stopped = True

    def _pause(self) -> None:
        if self._is_stopped:
            raise _Stopped

    def collect(self) -> list[RunHits]:
        """The results that have come since the last call."""
        return [self._results.popleft() for _ in range(len(self._results))]
