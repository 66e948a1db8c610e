"""A cache that never hits, and what it would have saved."""

from collections.abc import Iterable

from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.base.findings import Finding
from shelfscope.runs.model import Run


def findings(run: Run) -> Iterable[Finding]:
    return ()


def verdict_lines(evidence: Evidence) -> Iterable[VerdictLine]:
    return ()
