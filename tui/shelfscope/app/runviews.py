"""How the Runs pane draws a run, a call and the usage of entries."""

from collections import Counter
from collections.abc import Callable, Iterator

from rich.text import Text

from shelfscope.analysis.replay import Replay, Verdict
from shelfscope.analysis.usage import Use
from shelfscope.app import look
from shelfscope.app.lines import Row, field
from shelfscope.core.errors import AxError
from shelfscope.core.text import clip, count
from shelfscope.live.runs import Followed
from shelfscope.runs.model import STORE, Run, answer_text, when


def status(found: Followed) -> Text:
    if found.progress:
        done, total = found.progress
        return look.line(
            "reading ", look.gauge(done, total, 24), f" {done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
        )
    text = look.heading(count(len(found.runs), "run"), "newest first, followed live")
    trouble = len(found.problems) + bool(found.store_error)
    return look.line(text, (f"  ▲ {count(trouble, 'problem')}" if trouble else "", "yellow"))


def run_line(run: Run, width: int) -> Text:
    left = look.line(
        run.id[:13].ljust(14), (f"{when(run)} {run.source:<12}", look.MUTED), run.about
    )
    broken = (
        ("▲ chain broken  ", "red") if not run.verified else ("▲  " * bool(run.problems), "yellow")
    )
    return look.spread(left, look.line(broken, (count(len(run.calls), "call"), look.MUTED)), width)


def call_line(verdict: Verdict, width: int) -> Text:
    call = verdict.call
    left = look.line(
        (f"#{call.seq:<3}", look.MUTED),
        verdict.tool or "(bad line)",
        " ",
        (verdict.args[:width], look.MUTED),
    )
    repeats = "" if verdict.repeats is None else f"repeats #{verdict.repeats} "
    right = look.line((repeats, "yellow"), look.word(call.result, 10), look.word(verdict.today, 6))
    return look.spread(left, right, width)


def call_rows(run: Run, verdict: Verdict) -> Iterator[Row | Text | None]:
    call = verdict.call
    try:
        args, answer, error = run.details([call])[0]
    except AxError as refusal:
        yield look.block(str(refusal), "red")
        return
    why = verdict.reason or (
        "no such tool is admitted; it may be the host's own" if verdict.today == "absent" else ""
    )
    yield field("today", look.line(look.word(verdict.today), "  ", why))
    took = "" if call.took_ms is None else f" in {call.took_ms:,.1f} ms"
    yield field(
        "then",
        look.line(look.word(call.result), took, (f"  {call.name}, id {call.id}", look.MUTED)),
    )
    if verdict.repeats is not None:
        yield field(
            "repeats",
            f"the action of #{verdict.repeats}; at a new position the claim does not stop that",
        )
    yield field("key", str(verdict.key or f"none: {verdict.no_key}"))
    yield field("args", look.json_block(args))
    if error is not None:
        yield field("error", answer_text(error))
    elif call.answered:
        yield field("answer", answer_text(answer))


def run_rows(
    found: Followed, replay: Replay | None, place: Callable[[str, int], str]
) -> Iterator[Row | Text | None]:
    if found.store_error:
        yield Row(look.block(str(found.store_error)), lead=look.word("error", 9))
    # A run's own problems matter most; then those of files that gave no run at all.
    shown = {id(problem) for run in found.runs for problem in run.problems}
    for problem in [
        *(replay.run.problems if replay else ()),
        *(p for p in found.problems if id(p) not in shown),
    ][:30]:
        text = look.line(
            (place(problem.file, problem.line), look.ACCENT), f" {problem.message}. {problem.fix}"
        )
        yield Row(text, lead=look.word(problem.severity, 9))
    if not found.runs and not found.progress:
        yield look.line("No runs yet. Send a call from the Console, or open recorded ones:")
        yield look.line(("shelfscope . ~/.claude/projects ~/.codex/sessions", "bold"))
    if replay is None:
        return
    run, today = replay.run, Counter(verdict.today for verdict in replay.calls)
    verdicts = [look.line(f"{number:,} ", look.word(word)) for word, number in today.items()]
    yield field("calls", Text(", ").join(verdicts) or "none")
    if replay.pins:
        moved = [
            look.line(name, " ", look.word(word)) for name, word in replay.pins if word != "same"
        ]
        same = look.line(f"{len(replay.pins) - len(moved):,} ", look.word("same"))
        yield field("pins", Text(", ").join([*moved[:50], same]))
    if replay.resident is not None:
        what = "Resident" if run.source == STORE else "index"
        yield field(what, look.diff_block(replay.resident) or look.word("same"))
    chain = ", hash chain verified" if run.source == "sprawling" and run.verified else ""
    mode = f", mode {run.mode}" if run.mode else ""
    yield field("run", f"{run.id}{mode}{chain}")
    yield field("file", place(run.file, 1).removesuffix(":1"))
    if passed := dict(run.passed_over):
        kinds = ", ".join(f"{kind} {number:,}" for kind, number in passed.items())
        yield field(
            "skipped",
            look.line((f"{count(sum(passed.values()), 'line')}: {clip(kinds, 300)}", look.MUTED)),
        )


def usage_rows(uses: list[Use]) -> Iterator[Row | Text | None]:
    used, idle = [use for use in uses if use.calls], [use for use in uses if not use.calls]
    yield look.heading(f"Used {len(used):,}")
    for entry, calls, cost in used[:300]:
        yield Row(
            look.line(entry.label),
            look.line(count(calls, "call"), (f"{look.in_bytes(cost):>9}", look.MUTED)),
        )
    yield None
    yield look.heading(
        f"Never used {len(idle):,}",
        f"{look.in_bytes(sum(use.cost for use in idle))} in every request",
    )
    for entry, _, cost in idle[:300]:
        yield Row(look.line(entry.label), look.line((look.in_bytes(cost), "yellow")))
