"""Searching many runs for a text."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from shelfscope.analysis.listing.hits import Hit, hits_in
from shelfscope.base.errors import AxError
from shelfscope.runs.library import RunLibrary
from shelfscope.runs.summary import Summary

__all__ = ["Hit", "RunHits", "search_runs"]


class RunHits(NamedTuple):
    """What a search found in one run."""

    run: Summary
    hits: list[Hit]
    # Why the run, or a part of it, could not be searched. `hits` may then be empty.
    problem: str = ""


def search_runs(
    library: RunLibrary,
    runs: Iterable[Summary],
    text: str,
    pause: Callable[[], None] = lambda: None,
) -> Iterator[RunHits]:
    """Yield each of `runs` that holds `text` or cannot be read, newest first, as it is found.

    A sub-agent is searched only if it is among `runs`. `pause` is called often, and may raise to
    cancel the search.
    """
    for run in sorted(runs, key=lambda run: run.started, reverse=True):
        pause()
        try:
            hits = hits_in(library.open(run, pause), text, pause)
        except AxError as error:
            yield RunHits(run, [], str(error))
            continue
        if hits:
            yield RunHits(run, hits)
