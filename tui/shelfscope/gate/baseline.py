"""Findings that are accepted for now. One is known by its file, code and words, not by its line."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from shelfscope.core.errors import E_CONFIG, AxError
from shelfscope.core.jsontext import pretty, records_of
from shelfscope.sources.files import replace_file
from shelfscope.sources.findings import Finding, as_prefix
from shelfscope.sources.formats.settings_file import read_config

_KEYS = ("file", "code", "message")
_PLACE_OR_COUNT = re.compile(r"(?<![\w-])\d[\d,]*\b|; lost in .*")


def fingerprint(finding: Finding, root: str) -> tuple[str, str, str]:
    """The same on any machine, and after lines or tools have moved."""
    message = _PLACE_OR_COUNT.sub("#", finding.message.replace(as_prefix(root), ""))
    return os.path.relpath(finding.file, root).replace(os.sep, "/"), finding.code, message


def write_baseline(file: str, findings: Iterable[Finding], root: str) -> None:
    """Sorted, so that it changes only where the findings do."""
    rows = [
        dict(zip(_KEYS, row, strict=True)) for row in sorted(fingerprint(f, root) for f in findings)
    ]
    replace_file(
        file, (pretty({"version": 1, "findings": rows}) + "\n").encode("utf-8", "backslashreplace")
    )


def not_in_baseline(file: str, findings: Sequence[Finding], root: str) -> list[Finding]:
    """Each row excuses one finding. Raises an AxError if `file` is no baseline."""
    config = read_config(file)
    if config.get("version") != 1 or not isinstance(config.get("findings"), list):
        why = "it is not a baseline" if os.path.exists(file) else "it does not exist"
        if config.problem:
            why = f"line {config.problem.line}: {config.problem.message}"
        raise AxError(
            E_CONFIG, "read the baseline", f"{file}: {why}", "Make it with --write-baseline."
        )
    excused = Counter(
        tuple(str(row.get(key)) for key in _KEYS) for row in records_of(config.get("findings"))
    )
    new = []
    for finding in findings:
        excused[fingerprint(finding, root)] -= 1
        if excused[fingerprint(finding, root)] < 0:
            new.append(finding)
    return new
