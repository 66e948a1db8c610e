"""Faults in what a run sent: its tools, placeholders and Python reprs."""

from collections.abc import Iterable

from shelfscope.base.findings import Finding
from shelfscope.runs.model import Run


def findings(run: Run, folder: str = "") -> Iterable[Finding]:
    return ()
