"""Listing many runs. The peer is the ccusage under SHELFSCOPE_TEST_NPM."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import measure
from benchmarks.common import SHELFSCOPE, report
from benchmarks.transcripts import copy_of_record, transcript, transcript_of_long_results
from shelfscope.analysis.listing.groups import GROUPINGS
from tests.helpers import DATA
from tests.hosts import real

_WITHOUT_THE_CACHE = ("/bin/sh", "-c", '/bin/rm -rf ~/.cache; exec "$@"', "-")
# A listing's notes would bury the figures.
_QUIETLY = ("/bin/sh", "-c", 'exec "$@" 2>/dev/null', "-")
_COPIES = 2000
_MOST_FIRST, _MOST_NEXT = 1.2, 0.3


class _Shape(NamedTuple):
    """A set of transcripts that is on the disk now."""

    name: str
    host: str
    files: list[Path]


class _Ratio(NamedTuple):
    """A listing's time, divided by ccusage's."""

    value: float
    note: str


def _shapes(project: Path) -> Iterator[_Shape]:
    """Writes each shape in turn. Those of real records are left out if the records are absent."""
    claude = Path.home() / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project))
    codex = Path.home() / ".codex/sessions/2026/01/05"
    claude.mkdir(parents=True, exist_ok=True)
    codex.mkdir(parents=True, exist_ok=True)
    files = [transcript_of_long_results(claude, project, n) for n in range(1000)]
    yield _Shape("long results", "claude-code", files)
    files = [transcript(claude, project, n, turns=77) for n in range(1000)]
    yield _Shape("short results", "claude-code", files)
    for host, folder, prefix in (("claude-code", claude, ""), ("codex", codex, "rollout-")):
        # The hand-written records beside these are left out.
        kinds = [DATA / "runs" / host / kind for kind in ("recorded", "line-types")]
        if records := [record for kind in kinds for record in sorted(kind.glob("*.jsonl"))]:
            files = [
                copy_of_record(records[n % len(records)], folder, n, prefix) for n in range(_COPIES)
            ]
            yield _Shape(f"real records of {host}", host, files)


def _measure(project: Path, shape: _Shape) -> tuple[_Ratio, _Ratio]:
    """Prints the shape's figures. Gives the first listing's ratio, and the slowest next one's."""
    ours = [*_QUIETLY, SHELFSCOPE, "runs", str(project), "--host", shape.host, "--everywhere"]
    options = [[], ["--json"], *(["--by", grouping] for grouping in GROUPINGS)]
    agent = shape.host.removesuffix("-code")
    (theirs, _), (first, memory), *later = measure(
        ["unshare", "-rn", real.ccusage(), agent, "session", "--offline", "--json"],
        [*_WITHOUT_THE_CACHE, *ours],
        *([*ours, *more] for more in options),
        times=3,
    )
    megabytes = sum(file.stat().st_size for file in shape.files) // 10**6
    print(f"{len(shape.files):,} transcripts, {megabytes} MB: {shape.name}")
    report("  ccusage", theirs, "s")
    report("  first listing", first, "s", note=f"{first / theirs:.2f} x")
    report("  its largest process", memory, "MB", 300)
    ratios = []
    for more, (seconds, _) in zip(options, later, strict=True):
        report(" ".join(["  next listing", *more]), seconds, "s", note=f"{seconds / theirs:.2f} x")
        ratios.append(_Ratio(seconds / theirs, " ".join([shape.name, *more])))
    return _Ratio(first / theirs, shape.name), max(ratios)


def listings(scratch: Path) -> None:
    """The first listing and the next ones, on every shape, and the worst ratios of all."""
    if not real.NPM:
        print("The listings are not measured, because SHELFSCOPE_TEST_NPM is not set.")
        return
    project = scratch / "listed"
    project.mkdir()
    ratios = []
    for shape in _shapes(project):
        ratios.append(_measure(project, shape))
        for file in shape.files:
            file.unlink()
    for folder in (".claude", ".codex", ".cache"):
        shutil.rmtree(Path.home() / folder)
    first, later = map(max, zip(*ratios, strict=True))
    report("the worst first listing / ccusage", first.value, "x", _MOST_FIRST, first.note)
    report("the worst next listing / ccusage", later.value, "x", _MOST_NEXT, later.note)
