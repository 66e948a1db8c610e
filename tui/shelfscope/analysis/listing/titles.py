"""Titles that tell runs apart."""

from collections.abc import Iterable

from shelfscope.runs.summary import Summary


def titles_of(runs: Iterable[Summary]) -> dict[tuple[str, str], str]:
    """The title of each run, by its identity."""
    return {run.identity: run.about for run in runs}
