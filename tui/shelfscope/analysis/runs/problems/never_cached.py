"""A cache that never hits, and what it would have saved."""

from collections.abc import Iterable, Sequence

from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.base.findings import Finding
from shelfscope.prompts.prices import Rates
from shelfscope.runs.model import Run


def findings(
    run: Run, folder: str = "", rates: Sequence[Rates | None] | None = None
) -> Iterable[Finding]:
    return ()


def verdict_lines(evidence: Evidence) -> Iterable[VerdictLine]:
    return ()
