"""Checks the files of runs and requests that the user named."""

from collections.abc import Sequence

from shelfscope.analysis.runs.cache_breaks import cache_breaks
from shelfscope.analysis.runs.diagnoses import diagnoses
from shelfscope.analysis.runs.locations import open_library
from shelfscope.base.findings import Finding


def run_findings(files: Sequence[str]) -> tuple[list[Finding], int]:
    """The findings of every run in the files, and how many turns were read."""
    library = open_library()
    runs = library.open_files(files)
    found = [finding for run in runs for finding in diagnoses(run, cache_breaks(run))]
    return [*library.problems, *found], sum(len(run.turns) for run in runs)
