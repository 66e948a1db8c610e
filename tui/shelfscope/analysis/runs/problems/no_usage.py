"""Responses that report no usage."""

from collections.abc import Iterable

from shelfscope.base.findings import Finding
from shelfscope.runs.model import Run


def findings(run: Run) -> Iterable[Finding]:
    return ()
