"""Searching many runs for a text. There is no index: each search reads the records."""

import signal
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from shelfscope.analysis.listing.byte_filter import may_hold
from shelfscope.analysis.listing.hits import Hit, hits_in
from shelfscope.base.errors import AxError
from shelfscope.base.findings import Finding, Unreadable
from shelfscope.runs.library import FullReading, RunLibrary
from shelfscope.runs.model import STORE, Run
from shelfscope.runs.summary import Summary

__all__ = ["Hit", "RunHits", "search_runs"]

# The sources whose files have every word in one piece, so that their bytes can rule a text out.
_PLAIN_SOURCES = ("claude-code", "codex", "gemini-cli")
# With fewer files than this, starting processes takes longer than it saves.
_MIN_JOBS_FOR_PROCESSES = 64
_JOBS_AT_A_TIME = 4

_Identity = tuple[str, str]
# For each run that was read, its hits and why it could not be searched in full.
_Outcomes = dict[_Identity, tuple[list[Hit], str]]


class RunHits(NamedTuple):
    """What a search found in one run."""

    run: Summary
    hits: list[Hit]
    # Why the run, or a part of it, could not be searched. `hits` may then be empty.
    problem: str = ""


class _Query(NamedTuple):
    """What to find, and how many of each run's hits get a line of context."""

    text: str
    most_lines: int | None


class _Job(NamedTuple):
    """The search of one group of files. It can be sent to another process."""

    query: _Query
    source: str
    wanted: list[_Identity]
    reading: FullReading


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
    query = _Query(text, most_lines)
    runs = list(runs)
    # The runs of one file are searched together, so that it is read once.
    jobs: dict[str, _Job] = {}
    for run in runs:
        if run.source != STORE:
            job = _Job(query, run.source, [], library.full_reading(run))
            jobs.setdefault(run.group, job).wanted.append(run.identity)
    stored = [run.identity for run in runs if run.source == STORE]
    found: _Outcomes = {}
    with closing(_done_in_order(list(jobs.values()), library.processes, pause)) as done:
        for run in runs:
            pause()
            if jobs.pop(run.group, None):
                found |= next(done)
            elif stored and run.identity == stored[0]:
                found |= _search_read(query, stored, *library.read_apart(run, pause), pause)
            hits, problem = found.pop(run.identity, ([], ""))
            if hits or problem:
                yield RunHits(run, hits, problem)


def _done_in_order(
    jobs: Sequence[_Job], processes: int, pause: Callable[[], None]
) -> Generator[_Outcomes, None, None]:
    """The outcomes of each job. Closing the generator abandons the jobs that have not started."""
    if processes == 1 or len(jobs) < _MIN_JOBS_FOR_PROCESSES:
        yield from (_search_files(job, pause) for job in jobs)
        return
    from concurrent.futures import ProcessPoolExecutor

    # Ctrl+C reaches the workers too, but only this process should answer it.
    ignore_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(processes, initializer=ignore_interrupts)
    try:
        yield from pool.map(_search_files, jobs, chunksize=_JOBS_AT_A_TIME)
    finally:
        pool.shutdown(cancel_futures=True)


def _search_files(job: _Job, pause: Callable[[], None] = lambda: None) -> _Outcomes:
    if _is_ruled_out(job, pause):
        return {}
    return _search_read(job.query, job.wanted, *job.reading.read(pause), pause)


def _is_ruled_out(job: _Job, pause: Callable[[], None]) -> bool:
    text = job.query.text
    if job.source == "gemini-cli":
        # Its reader joins a thought's subject and description with a space that is in neither.
        text = text.replace(" ", "\n")
    try:
        return job.source in _PLAIN_SOURCES and not may_hold(job.reading.name, text, pause)
    except (Unreadable, OSError):
        # Reading it in full says what is wrong.
        return False


def _search_read(
    query: _Query,
    wanted: Sequence[_Identity],
    in_full: Sequence[Run],
    problems: Sequence[Finding],
    pause: Callable[[], None],
) -> _Outcomes:
    """Search the `wanted` runs of one group, given what was read from it."""
    by_identity = {run.identity: run for run in in_full}
    found = {}
    for identity in wanted:
        hits = []
        run = by_identity.get(identity)
        if run is None:
            problem = problems[-1].message if problems else "its file no longer contains it"
        else:
            problem = "a part of its file is damaged" if run.is_partial else ""
            try:
                hits = hits_in(run, query.text, pause, query.most_lines)
            except AxError as error:
                problem = str(error)
        found[identity] = hits, problem
    return found
