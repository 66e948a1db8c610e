"""Baseline files: findings that are accepted for now.

A row identifies a finding by its file, code and subject, so it still applies after the finding has
moved to another line or its message has been reworded.
"""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.files import OutputKind, head_of, write_output
from shelfscope.base.findings import Finding, as_prefix
from shelfscope.base.jsontext import Record, pretty, records_of, strings_of, text_of
from shelfscope.gate import baseline_v1
from shelfscope.sources.formats.settings_file import read_config

FORMAT_VERSION = 2
# A row no longer excuses a finding whose size has grown by more than this factor.
_MAX_GROWTH = 1.5
_OUR_OPENING = re.compile(rb'\{\s+"version": \d+,\s+"findings": \[')


def _is_our_baseline(file: str) -> bool:
    config = read_config(file)
    if config.problem:
        # Writing a baseline again is the way to settle a merge conflict in it.
        return bool(_OUR_OPENING.match(head_of(file)))
    rows = config.get("findings")
    if config.values.keys() != {"version", "findings"} or not isinstance(rows, list):
        return False
    return all(isinstance(row, dict) and {"file", "code"} <= row.keys() for row in rows)


BASELINE = OutputKind("baseline", _is_our_baseline)


class Fingerprint(NamedTuple):
    """What identifies a finding on any machine. Paths are relative to the workspace."""

    file: str
    code: str
    subject: tuple[str, ...]


def fingerprint(finding: Finding, root: str) -> Fingerprint:
    """The fingerprint of a finding in the workspace at `root`."""
    file = os.path.relpath(finding.file, root).replace(os.sep, "/")
    subject = tuple(name.replace(as_prefix(root), "") for name in finding.subject)
    return Fingerprint(file, finding.code, subject)


def write_baseline(file: str, findings: Iterable[Finding], root: str) -> None:
    """Write one row for each finding, sorted so that the file changes only where findings do."""
    rows = [
        fingerprint(finding, root)._asdict() | ({"size": finding.size} if finding.size else {})
        for finding in sorted(findings, key=lambda f: (fingerprint(f, root), f.size))
    ]
    text = pretty({"version": FORMAT_VERSION, "findings": rows}) + "\n"
    write_output(file, text.encode("utf-8", "backslashreplace"), BASELINE)


def not_in_baseline(file: str, findings: Sequence[Finding], root: str) -> list[Finding]:
    """The findings that the baseline does not excuse. Each row excuses one finding."""
    version, rows = _read(file)
    keys = [fingerprint(finding, root) for finding in findings]
    if version == 1:
        messages = [finding.message.replace(as_prefix(root), "") for finding in findings]
        excused = baseline_v1.excused(rows, keys, messages)
        return [finding for n, finding in enumerate(findings) if n not in excused]
    unused = defaultdict(list)
    for row in rows:
        key = text_of(row.get("file")), text_of(row.get("code")), strings_of(row.get("subject"))
        unused[key].append(row["size"] if type(row.get("size")) is int else math.inf)
    new = []
    for finding, key in zip(findings, keys, strict=True):
        fitting = [size for size in unused[key] if finding.size <= size * _MAX_GROWTH]
        if fitting:
            unused[key].remove(min(fitting))
        else:
            new.append(finding)
    return new


def records_sizes(file: str) -> bool:
    """Whether the baseline can tell that a finding has grown. Version 1 masked every number."""
    version, _ = _read(file)
    return version > 1


def _read(file: str) -> tuple[int, Sequence[Record]]:
    """The format version and the rows. Raises an AxError if `file` is not a usable baseline."""
    config, fix = read_config(file), "Create it with --write-baseline."
    version = config.get("version")
    if config.problem:
        problem = f"line {config.problem.line}: {config.problem.message}"
    elif not os.path.exists(file):
        problem = "the file does not exist"
    elif isinstance(version, int) and version > FORMAT_VERSION:
        problem = f"it has format version {version}, newer than this shelfscope's {FORMAT_VERSION}"
        fix = "Upgrade shelfscope, or write the file again with --write-baseline."
    elif version not in (1, FORMAT_VERSION) or not isinstance(config.get("findings"), list):
        problem = "it is not a baseline, which has a `version` and a list of `findings`"
    else:
        return version, records_of(config.get("findings"))
    raise AxError(E_CONFIG, "read the baseline", f"{file}: {problem}", fix)
