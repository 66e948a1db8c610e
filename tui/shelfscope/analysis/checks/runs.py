"""Checks the files of runs and requests that the user named."""

from collections.abc import Sequence

from shelfscope.analysis.runs.cache_breaks import cache_breaks
from shelfscope.analysis.runs.diagnoses import diagnoses
from shelfscope.base.findings import Finding
from shelfscope.hosts import registry
from shelfscope.runs.archive import Archive


def run_findings(files: Sequence[str]) -> tuple[list[Finding], int]:
    """The findings of every run in the files, and how many turns were read."""
    archive = Archive(None, registry.run_formats())
    archive.refresh(files, files)
    runs = [archive.open(summary) for summary in archive.runs]
    found = [finding for run in runs for finding in diagnoses(run, cache_breaks(run))]
    return [*archive.problems, *found], sum(len(run.turns) for run in runs)
