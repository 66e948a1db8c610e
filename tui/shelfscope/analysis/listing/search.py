"""Searching many runs for a text. There is no index: each search reads the records."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from shelfscope.analysis.listing.byte_filter import may_hold
from shelfscope.analysis.listing.hits import Hit, hits_in
from shelfscope.base.errors import AxError
from shelfscope.base.findings import Finding, Unreadable
from shelfscope.runs.library import RunLibrary
from shelfscope.runs.model import Run
from shelfscope.runs.summary import Summary

__all__ = ["Hit", "RunHits", "search_runs"]

# The sources whose files have every word in one piece, so that their bytes can rule a text out.
_PLAIN_SOURCES = ("claude-code", "codex", "gemini-cli")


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
    most_lines: int | None = None,
) -> Iterator[RunHits]:
    """Yield each of `runs` that holds `text` or cannot be read, in their order, as it is found.

    A sub-agent is searched only if it is among `runs`. `pause` is called often. To cancel the
    search it may raise a BaseException that is no Exception, since readers report those. If
    `most_lines` is given, only so many of each run's hits have a line of context.
    """
    find = partial(hits_in, text=text, pause=pause, most_lines=most_lines)
    runs = list(runs)
    by_group: dict[str, list[Summary]] = defaultdict(list)
    for run in runs:
        by_group[run.group].append(run)
    found: dict[tuple[str, str], RunHits] = {}
    for run in runs:
        pause()
        # The runs of one file are searched together, so that it is read once.
        together = by_group.pop(run.group, None)
        if together and not _is_ruled_out(run, text, pause):
            found |= _search_group(together, *library.read_apart(run, pause), find)
        result = found.pop(run.identity, None)
        if result and (result.hits or result.problem):
            yield result


def _is_ruled_out(run: Summary, text: str, pause: Callable[[], None]) -> bool:
    if run.source == "gemini-cli":
        # Its reader joins a thought's subject and description with a space that is in neither.
        text = text.replace(" ", "\n")
    try:
        return run.source in _PLAIN_SOURCES and not may_hold(run.file, text, pause)
    except (Unreadable, OSError):
        # Reading it in full says what is wrong.
        return False


def _search_group(
    wanted: Sequence[Summary],
    in_full: Sequence[Run],
    problems: Sequence[Finding],
    find: Callable[[Run], list[Hit]],
) -> dict[tuple[str, str], RunHits]:
    """Search the `wanted` runs of one file, given what was read from it."""
    by_identity = {run.identity: run for run in in_full}
    found = {}
    for summary in wanted:
        hits = []
        run = by_identity.get(summary.identity)
        if run is None:
            problem = problems[-1].message if problems else "its file no longer contains it"
        else:
            problem = "a part of its file is damaged" if run.is_partial else ""
            try:
                hits = find(run)
            except AxError as error:
                problem = str(error)
        found[summary.identity] = RunHits(summary, hits, problem)
    return found
