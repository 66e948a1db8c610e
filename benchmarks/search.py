"""Searching 1,000 transcripts, beside ccusage's listing of them and ripgrep's search."""

import re
import shutil
from pathlib import Path

from benchmarks.commands import measure
from benchmarks.common import SHELFSCOPE, WORDS, report
from benchmarks.transcripts import transcript_of_long_results
from tests.helpers import jsonl
from tests.hosts import real

# It is looked up on import, because the benchmarks run with a PATH of their own.
_RIPGREP = shutil.which("rg")
_WITHOUT_THE_CACHE = ("/bin/sh", "-c", '/bin/rm -rf ~/.cache; exec "$@"', "-")
_RUNS = 1000
_RARE_WORD = "celadon"
_RUNS_WITH_RARE_WORD = 5
# The commonest word of the generated prose is in every run, and in most steps.
_COMMON_WORD = WORDS[0]


def _write_transcripts(folder: Path, project: Path) -> int:
    """Write the transcripts, a few of which end with the rare word. Return their megabytes."""
    files = [transcript_of_long_results(folder, project, number) for number in range(_RUNS)]
    for file in files[:_RUNS_WITH_RARE_WORD]:
        with file.open("a") as out:
            out.write(jsonl({"type": "user", "message": {"content": f"Try {_RARE_WORD}."}}))
    return sum(file.stat().st_size for file in files) // 10**6


def search(scratch: Path) -> None:
    """Searches for a rare word and for a common one. Each peer is left out if it is absent."""
    project = scratch / "searched"
    folder = Path.home() / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project))
    folder.mkdir(parents=True, exist_ok=True)
    project.mkdir()
    print(f"{_RUNS:,} transcripts, {_write_transcripts(folder, project)} MB")
    grep = [SHELFSCOPE, "runs", str(project), "--host", "claude-code", "--grep"]
    # The first of these fills the cache of summaries for the others.
    searches = {
        "a rare word, before any listing": [*_WITHOUT_THE_CACHE, *grep, _RARE_WORD],
        "a rare word": [*grep, _RARE_WORD],
        "a word that every run has": [*grep, _COMMON_WORD],
    }
    peers = {}
    if real.NPM:
        listing = [real.ccusage(), "claude", "session", "--offline", "--json"]
        peers["ccusage's listing"] = ["unshare", "-rn", *listing]
    if _RIPGREP:
        ripgrep = [_RIPGREP, "--no-config", "--ignore-case", "--fixed-strings"]
        peers["ripgrep, the rare word"] = [*ripgrep, _RARE_WORD, str(folder)]
        peers["ripgrep, the common word"] = [*ripgrep, _COMMON_WORD, str(folder)]
    commands = searches | peers
    results = dict(zip(commands, measure(*commands.values(), times=3), strict=True))
    for name, (seconds, _) in results.items():
        report(f"  {name}", seconds, "s")
    report("the largest process of a search", max(results[n][1] for n in searches), "MB", 300)
    if real.NPM:
        theirs, _ = results["ccusage's listing"]
        for name in searches:
            report(f"search for {name} / ccusage", results[name][0] / theirs, "x", 1)
    for written in (".claude", ".cache"):
        shutil.rmtree(Path.home() / written)
