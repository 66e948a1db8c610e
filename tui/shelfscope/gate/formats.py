"""Formats findings as text, SARIF or GitHub annotations. Paths are relative to `base`."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from blake3 import blake3

from shelfscope.base.findings import Finding, Severity, finding_text, shown
from shelfscope.base.text import one_line
from shelfscope.gate.baseline import fingerprint

# With more findings than this, the text shows only the first few of each code.
FOLD_THRESHOLD = 10
_SHOWN_PER_CODE = {Severity.ERROR: 10, Severity.WARNING: 1, Severity.NOTE: 1}


def as_text(findings: Sequence[Finding], base: str, fold: bool) -> Iterator[str]:
    """Grouped by code, worst first. Consecutive findings with one fix print it once."""
    groups: dict[tuple[Severity, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[finding.severity, finding.code].append(finding)
    is_folded = fold and len(findings) > FOLD_THRESHOLD
    for (severity, code), group in groups.items():
        visible = group[: _SHOWN_PER_CODE[severity]] if is_folded else group
        for finding, following in zip(visible, [*visible[1:], None], strict=True):
            place, fix = finding_text(finding, base).split("\n")
            yield place
            if following is None and len(group) > len(visible):
                yield f"{fix}  (+{len(group) - len(visible):,} more {code})"
            elif following is None or following.fix != finding.fix:
                yield fix


def as_github(findings: Sequence[Finding], base: str) -> Iterator[str]:
    """GitHub workflow commands. Newlines are escaped, so that text cannot inject a command."""

    def escaped(text: str, special: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in f"%{special}" else c for c in one_line(text))

    for severity, code, file, line, message, fix, *_ in findings:
        level = "notice" if severity is Severity.NOTE else severity
        where = f"file={escaped(shown(file, base), ':,')},line={line},title={code}"
        # The job's log shows only the message, so it names the file too.
        text = escaped(f"{shown(file, base)}:{line}: {message}")
        yield f"::{level} {where}::{text}%0A{escaped(fix)}"


def as_sarif(findings: Sequence[Finding], base: str) -> dict[str, object]:
    """A SARIF 2.1.0 report."""
    from importlib.metadata import version
    from urllib.parse import quote

    results, repeats = [], Counter[str]()
    for finding in findings:
        uri = quote(os.fsencode(os.path.relpath(finding.file, base).replace(os.sep, "/")))
        place = {"artifactLocation": {"uri": uri}, "region": {"startLine": max(finding.line, 1)}}
        identity = blake3(ascii(tuple(fingerprint(finding, base))).encode()).hexdigest(16)
        repeats[identity] += 1
        # GitHub reads only `primaryLocationLineHash`.
        hashes = {"primaryLocationLineHash": f"{identity}:{repeats[identity]}"}
        results.append(
            {
                "ruleId": finding.code,
                "level": finding.severity,
                "message": {"text": f"{finding.message}. {finding.fix}"},
                "locations": [{"physicalLocation": place}],
                "partialFingerprints": hashes | {"shelfscope/v1": identity},
            }
        )
    rules = [{"id": code} for code in sorted({finding.code for finding in findings})]
    driver = {"name": "shelfscope", "version": version("shelfscope"), "rules": rules}
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {
        "$schema": schema,
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }
