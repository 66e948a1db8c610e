"""How the Runs pane draws the list of runs, one run as a whole, and the usage of entries."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from rich.text import Text

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.replay import Replay, Today
from shelfscope.analysis.runs.usage import Usage
from shelfscope.app import styled
from shelfscope.app.rows import Row, field
from shelfscope.core.text import clip, count, tokens
from shelfscope.live.runs import RunsState
from shelfscope.runs.model import CallResult, when
from shelfscope.runs.summary import Summary

_MOST = 300


def status(found: RunsState, everywhere: bool) -> Text:
    """The line above the runs."""
    if found.progress:
        done, total = found.progress
        return styled.line(
            "reading ",
            styled.gauge(done, total, 24),
            f" {done / 1e6:,.0f} of {total / 1e6:,.0f} MB",
        )
    text = styled.heading(
        count(len(found.runs), "run"),
        "in all folders" if everywhere else "newest first, followed live",
    )
    trouble = len(found.problems) + bool(found.store_error)
    if trouble:
        text += styled.line((f"  ▲ {count(trouble, 'problem')}", "yellow"))
    return text


def run_line(run: Summary, width: int) -> Text:
    """One run of the list."""
    left = styled.line(
        styled.muted(f"{when(run.started)[5:]} {run.source:<12}{'↳ ' * bool(run.parent)}"),
        run.about or run.id,
    )
    failed = run.results.get(CallResult.FAILED)
    right = styled.line(
        (f"{failed} failed  " if failed else "", "red"), styled.muted(count(run.calls, "call"))
    )
    if any(run.tokens):
        right += styled.muted(f" {sum(run.tokens):>9,} tokens")
    return styled.spread(left, right, width)


def chart_lines(found: RunsState, width: int) -> Text:
    """The context as it grew."""
    bars, marks = (
        timeline.chart(found.run, found.breaks, max(width - 30, 10)) if found.run else ("", "")
    )
    if not (bars and found.run):
        return Text()
    peak = max(turn.tokens.sent for turn in found.run.turns)
    top = styled.line(styled.muted("context "), (bars, styled.ACCENT), f" {peak:,} tokens")
    legend = styled.muted("c compaction  ! cache break  1-3 largest results")
    return Text("\n").join([top, styled.line(" " * 8, (marks + "  ", "yellow"), legend)])


def run_rows(found: RunsState, place: Callable[[str, int], str]) -> Iterator[Row | Text | None]:
    """What went wrong first, then what the run cost, then the run against today's Catalog."""
    run, replay = found.run, found.replay
    if found.store_error:
        yield Row(styled.block(str(found.store_error)), lead=styled.word("error", 9))
    with_runs = {summary.file for summary in found.runs}
    for finding in [*found.findings, *(p for p in found.problems if p.file not in with_runs)][:30]:
        where = styled.muted(f"  {os.path.basename(place(finding.file, finding.line))}")
        yield Row(
            styled.line(f"{finding.message}. ", styled.muted(finding.fix), where),
            lead=styled.word(finding.severity, 9),
        )
    if not found.runs and not found.progress:
        yield styled.line("No runs yet in this folder, from any host or from the Console.")
        yield styled.line("Press w to look in all folders, or give a recorded run as a PATH.")
    if run is None:
        return
    if any(run.tokens):
        yield field(
            "tokens", f"{timeline.tokens_text(run.tokens)}, in {count(len(run.turns), 'turn')}"
        )
    for rank, call in enumerate(timeline.largest_results(run) if any(run.tokens) else (), 1):
        yield field(
            f"largest {rank}",
            f"{styled.in_bytes(call.size)} from {call.name}, turn {call.turn}",
            10,
        )
    if replay:
        yield from _today_rows(replay)
    about = [
        run.id,
        run.mode and f"mode {run.mode}",
        run.verified and "hash chain verified",
        run.parent and f"from {run.parent}",
    ]
    yield field("run", ", ".join(str(fact) for fact in about if fact))
    yield field("file", place(run.file, 1).removesuffix(":1"))
    if run.passed_over:
        yield field(
            "skipped",
            styled.muted(clip(", ".join(f"{kind} {n:,}" for kind, n in run.passed_over), _MOST)),
        )


def _today_rows(replay: Replay) -> Iterator[Row]:
    today = Counter(verdict.today for verdict in replay.calls if verdict.today is not Today.OWN)
    if today:
        yield field(
            "today",
            Text(", ").join(styled.line(f"{n:,} ", styled.word(word)) for word, n in today.items()),
        )
    if replay.pins:
        moved = [
            styled.line(name, " ", styled.word(word))
            for name, word in replay.pins
            if word is not Today.SAME
        ]
        same = styled.line(f"{len(replay.pins) - len(moved):,} ", styled.word("same"))
        yield field("skills", Text(", ").join([*moved[:50], same]))
    if replay.resident is not None:
        yield field("prompt", styled.diff_block(replay.resident) or styled.word("same"))


def usage_rows(usage: Sequence[Usage]) -> Iterator[Row | Text | None]:
    """What was only paid for, then what was used."""
    used, idle = [row for row in usage if row.calls], [row for row in usage if not row.calls]

    def row_of(row: Usage) -> Row:
        cost = "a asks" if row.bytes is None else styled.in_bytes(row.bytes)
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
