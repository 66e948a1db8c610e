"""How the Runs pane draws a run, a call and the usage of entries."""

from collections import Counter
from collections.abc import Callable, Iterator

from rich.text import Text

from shelfscope.analysis.replay import Replay, Verdict
from shelfscope.analysis.usage import Use
from shelfscope.app import styled
from shelfscope.app.widgets.page import Row, field
from shelfscope.core.errors import AxError
from shelfscope.core.text import clip, count
from shelfscope.live.runs import Followed
from shelfscope.runs.model import STORE, Run, answer_text, when


def status(found: Followed) -> Text:
    """The line above the runs."""
    if found.progress:
        done, total = found.progress
        return styled.line(
            "reading ",
            styled.gauge(done, total, 24),
            f" {done / 1e6:,.0f} of {total / 1e6:,.0f} MB",
        )
    text = styled.heading(count(len(found.runs), "run"), "newest first, followed live")
    trouble = len(found.problems) + bool(found.store_error)
    return styled.line(text, (f"  ▲ {count(trouble, 'problem')}" if trouble else "", "yellow"))


def run_line(run: Run, width: int) -> Text:
    """One run of the list."""
    left = styled.line(
        styled.column(styled.line(run.id), 14),
        (f"{when(run)} {run.source:<12}", styled.MUTED),
        run.about,
    )
    broken = (
        ("▲ chain broken  ", "red") if not run.verified else ("▲  " * bool(run.problems), "yellow")
    )
    return styled.spread(
        left, styled.line(broken, (count(len(run.calls), "call"), styled.MUTED)), width
    )


def call_line(verdict: Verdict, width: int) -> Text:
    """One call of the list."""
    call = verdict.call
    left = styled.line(
        (f"#{call.seq:<3}", styled.MUTED),
        verdict.tool or "(bad line)",
        " ",
        (verdict.args[:width], styled.MUTED),
    )
    repeats = "" if verdict.repeats is None else f"repeats #{verdict.repeats} "
    right = styled.line(
        (repeats, "yellow"), styled.word(call.result, 10), styled.word(verdict.today, 6)
    )
    return styled.spread(left, right, width)


def call_rows(run: Run, verdict: Verdict) -> Iterator[Row | Text | None]:
    """One call in full."""
    call = verdict.call
    try:
        args, answer, error = run.details([call])[0]
    except AxError as refusal:
        yield styled.block(str(refusal), "red")
        return
    why = verdict.reason or (
        "no such tool is admitted; it may be the host's own" if verdict.today == "absent" else ""
    )
    yield field("today", styled.line(styled.word(verdict.today), "  ", why))
    took = "" if call.took_ms is None else f" in {call.took_ms:,.1f} ms"
    yield field(
        "then",
        styled.line(styled.word(call.result), took, (f"  {call.name}, id {call.id}", styled.MUTED)),
    )
    if verdict.repeats is not None:
        yield field(
            "repeats",
            f"the action of #{verdict.repeats}; at a new position the claim does not stop that",
        )
    yield field("key", str(verdict.key or f"none: {verdict.no_key}"))
    yield field("args", styled.json_block(args))
    if error is not None:
        yield field("error", answer_text(error))
    elif call.answered:
        yield field("answer", answer_text(answer))


def run_rows(
    found: Followed, replay: Replay | None, place: Callable[[str, int], str]
) -> Iterator[Row | Text | None]:
    """The marked run against today's Catalog, after the problems of reading."""
    if found.store_error:
        yield Row(styled.block(str(found.store_error)), lead=styled.word("error", 9))
    # A run's own problems matter most; then those of files that gave no run at all.
    shown = {id(problem) for run in found.runs for problem in run.problems}
    for problem in [
        *(replay.run.problems if replay else ()),
        *(p for p in found.problems if id(p) not in shown),
    ][:30]:
        text = styled.line(
            (place(problem.file, problem.line), styled.ACCENT), f" {problem.message}. {problem.fix}"
        )
        yield Row(text, lead=styled.word(problem.severity, 9))
    if not found.runs and not found.progress:
        yield styled.line("No runs yet. Send a call from the Console, or open recorded ones:")
        yield styled.line(("shelfscope . ~/.claude/projects ~/.codex/sessions", "bold"))
    if replay is None:
        return
    run, today = replay.run, Counter(verdict.today for verdict in replay.calls)
    verdicts = [styled.line(f"{number:,} ", styled.word(word)) for word, number in today.items()]
    yield field("calls", Text(", ").join(verdicts) or "none")
    if replay.pins:
        moved = [
            styled.line(name, " ", styled.word(word))
            for name, word in replay.pins
            if word != "same"
        ]
        same = styled.line(f"{len(replay.pins) - len(moved):,} ", styled.word("same"))
        yield field("pins", Text(", ").join([*moved[:50], same]))
    if replay.resident is not None:
        what = "Resident" if run.source == STORE else "index"
        yield field(what, styled.diff_block(replay.resident) or styled.word("same"))
    chain = ", hash chain verified" if run.source == "sprawling" and run.verified else ""
    mode = f", mode {run.mode}" if run.mode else ""
    yield field("run", f"{run.id}{mode}{chain}")
    yield field("file", place(run.file, 1).removesuffix(":1"))
    if passed := dict(run.passed_over):
        kinds = ", ".join(f"{kind} {number:,}" for kind, number in passed.items())
        yield field(
            "skipped", styled.muted(f"{count(sum(passed.values()), 'line')}: {clip(kinds, 300)}")
        )


def usage_rows(uses: list[Use]) -> Iterator[Row | Text | None]:
    """What was used, then what only costs bytes."""
    used, idle = [use for use in uses if use.calls], [use for use in uses if not use.calls]
    yield styled.heading(f"Used {len(used):,}")
    for entry, calls, cost in used[:300]:
        yield Row(
            styled.line(entry.label),
            styled.line(count(calls, "call"), (f"{styled.in_bytes(cost):>9}", styled.MUTED)),
        )
    yield None
    yield styled.heading(
        f"Never used {len(idle):,}",
        f"{styled.in_bytes(sum(use.cost for use in idle))} in every request",
    )
    for entry, _, cost in idle[:300]:
        yield Row(styled.line(entry.label), styled.line((styled.in_bytes(cost), "yellow")))
