"""The Runs pane's pages: a run's details, what could not be read, and the usage of entries."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from rich.text import Text

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.replay import Replay, Today
from shelfscope.analysis.runs.spending import bar
from shelfscope.analysis.runs.usage import Usage
from shelfscope.app import styled
from shelfscope.app.rows import Row, diff_rows, field
from shelfscope.base.findings import Finding
from shelfscope.base.text import clip, count, tokens
from shelfscope.live.runs import RunsState
from shelfscope.prompts.prices import dollars
from shelfscope.runs.model import when

_MOST = 300
# What would become of a recorded call if it were made in today's Catalog.
TODAY_WORDS = {
    Today.FITS: "would be accepted",
    Today.MISFIT: "would be refused for wrong arguments",
    Today.ABSENT: "would find no such tool",
}


def _finding_row(finding: Finding, place: Callable[[str, int], str]) -> Row:
    where = styled.muted(f"  {os.path.basename(place(finding.file, finding.line))}")
    return Row(
        styled.line(f"{finding.message}. ", styled.muted(finding.fix), where),
        lead=styled.word(finding.severity, 9),
    )


def count_unread(found: RunsState) -> int:
    """How many problems there were in reading the runs' files and the store."""
    return len(found.problems) + bool(found.store_error)


def unread_rows(found: RunsState, place: Callable[[str, int], str]) -> Iterator[Row]:
    """The problems in reading the runs' files and the store."""
    if found.store_error:
        yield Row(styled.block(str(found.store_error)), lead=styled.word("error", 9))
    for finding in found.problems[:_MOST]:
        yield _finding_row(finding, place)


def no_run_rows(found: RunsState, place: Callable[[str, int], str]) -> Iterator[Row | Text]:
    """Where runs were looked for, and what to try."""
    yield from unread_rows(found, place)
    where = "any folder" if found.everywhere else "this folder"
    yield styled.line(f"No runs yet in {where}: no recording, host's run or Console call.")
    yield styled.line("Record one with `shelfscope record -- python agent.py`.")
    if not found.everywhere:
        yield styled.line("Press w to look in all folders, or give a recorded run as a PATH.")


def detail_rows(found: RunsState, place: Callable[[str, int], str]) -> Iterator[Row | Text | None]:
    """The findings, the totals, the run against today's Catalog, and where it is recorded."""
    run, report = found.run, found.report
    if run is None:
        return
    with_runs = {summary.file for summary in found.runs}
    unread = [problem for problem in found.problems if problem.file not in with_runs]
    yield from unread_rows(replace(found, problems=unread), place)
    for finding in report.findings[:_MOST] if report else ():
        yield _finding_row(finding, place)
    if any(run.tokens):
        yield field("tokens", timeline.tokens_text(run.tokens))
    if report and report.total_cost:
        yield field("cost", f"{dollars(report.total_cost)}. {report.price_note()}")
    if report and report.spend:
        shares = (bar.label(share, report.spend) for share in bar.largest_first(report.spend))
        yield field("spent on", ", ".join(shares))
    if found.replay and found.replay.used_catalog:
        yield from _today_rows(found.replay)
    about = [
        run.id,
        run.mode and f"mode {run.mode}",
        run.verified and "hash chain verified",
        run.parent and f"from {run.parent}",
    ]
    yield field("run", ", ".join(str(fact) for fact in about if fact))
    yield field("file", place(run.file, 1).removesuffix(":1"))
    if run.passed_over:
        skipped = ", ".join(f"{kind} {n:,}" for kind, n in run.passed_over)
        yield field("skipped", styled.muted(clip(skipped, _MOST)))


def failing_today(replay: Replay | None) -> Text:
    """How many calls today's Catalog would refuse. Empty for a run that never used the Catalog."""
    if replay is None or not replay.used_catalog:
        return Text()
    failing = sum(each.today in (Today.MISFIT, Today.ABSENT) for each in replay.calls)
    if not failing or not _shares_a_tool(replay):
        return Text()
    return styled.line((f"{count(failing, 'call')} would fail today", "red"))


def _shares_a_tool(replay: Replay) -> bool:
    """Whether today's Catalog can be the run's own. A run from another project shares nothing."""
    return bool(replay.pins) or any(
        each.today in (Today.FITS, Today.MISFIT) for each in replay.calls
    )


def _today_rows(replay: Replay) -> Iterator[Row]:
    found = Counter(each.today for each in replay.calls if each.today in TODAY_WORDS)
    if found and _shares_a_tool(replay):
        counts = (f"{count(n, 'call')} {TODAY_WORDS[today]}" for today, n in found.items())
        yield field("today", f"In today's Catalog, {', '.join(counts)}.")
    if replay.pins:
        moved = [
            styled.line(name, " ", styled.word(word))
            for name, word in replay.pins
            if word is not Today.SAME
        ]
        same = styled.line(f"{len(replay.pins) - len(moved):,} ", styled.word("same"))
        yield field("skills", Text(", ").join([*moved[:50], same]))
    if replay.resident is not None:
        yield field("prompt", styled.word("changed" if replay.resident else "same"))
        yield from diff_rows(replay.resident)


def usage_rows(usage: Sequence[Usage]) -> Iterator[Row | Text | None]:
    """What was only paid for, then what was used."""
    used, idle = [row for row in usage if row.calls], [row for row in usage if not row.calls]

    def row_of(row: Usage) -> Row:
        cost = "?" if row.bytes is None else styled.in_bytes(row.bytes)
        use = f"{count(row.calls, 'use')}, last {when(row.last)}" if row.last else ""
        return Row(
            styled.line(styled.muted(f"{row.kind} "), row.name),
            styled.line(styled.muted(use), f"{cost:>10}"),
        )

    wasted = sum(row.bytes or 0 for row in idle if row.kind != "server")
    yield styled.heading(
        f"Never used {len(idle):,}", f"about {tokens(wasted):,} tokens in every request"
    )
    yield from map(row_of, idle[:_MOST])
    yield from (None, styled.heading(f"Used {len(used):,}"), *map(row_of, used[:_MOST]))
