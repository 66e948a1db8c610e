"""A message that was tried on a model, as the console shows it."""

from collections.abc import Iterator

from rich.text import Text

from shelfscope.analysis.checks.probes import is_named
from shelfscope.app import styled
from shelfscope.app.controllers.trials import Tried
from shelfscope.app.rows import Row, field
from shelfscope.base.text import clip, count
from shelfscope.calls.misfits import problems_in
from shelfscope.prompts.prices import dollars
from shelfscope.runs.model import answer_text
from shelfscope.sources.plan import Probe
from shelfscope.trials.rate import Rate
from shelfscope.trials.samples import SAMPLES


def trial_rows(tried: Tried) -> Iterator[Row | Text | None]:
    """The first sample step by step, and then the rates of all, beside the last trial's."""
    trial, before = tried.trial, tried.before
    progress = f"{len(trial.samples)} of {SAMPLES} samples" if tried.is_running else trial.model
    yield Row(
        styled.line(styled.padded("try", 9, styled.MUTED), (tried.message, "bold")),
        styled.muted(progress),
    )
    if tried.notice:
        yield field("model", styled.muted(tried.notice))
    for attempt in tried.steps:
        yield field("step", styled.line(f"{attempt.call.name} ", styled.word(attempt.outcome)))
        found = " ".join(str(attempt.error or answer_text(attempt.answer)).split())
        yield field("", styled.muted(clip(found, 130)))
    if answer := trial.samples[0].answer if trial.samples else tried.text:
        yield field("answer", clip(answer, 1500))
    for name in dict([*trial.picks, *(before.picks if before and trial.decided else ())]):
        yield from _pick_rows(tried, name)
    for step, times in trial.came_first:
        yield field("first", styled.muted(f"in {count(times, 'sample')}: {step}"))
    for why, times in trial.undecided:
        yield field("no pick", styled.muted(f"in {count(times, 'sample')}: {why}"))
    if trial.stopped:
        yield field("problem", styled.error_line(trial.stopped))
    if trial.samples and not tried.is_running:
        cost = "" if tried.budget.cost is None else f"{dollars(tried.budget.cost)} at list prices. "
        yield field("next", styled.muted(f"{cost}Edit and save, then ctrl+y tries it again."))
    yield None


def _pick_rows(tried: Tried, name: str | None) -> Iterator[Row]:
    """How often this was picked. Only a probe can say that a pick is right, and make it green."""
    trial = tried.trial
    now, before = trial.rate(name), tried.before.rate(name) if tried.before else None
    fractions = f"{before.fraction_text} → {now.fraction_text}" if before else now.fraction_text
    pick = styled.line((f"{name or '(no call)'} {fractions}", "bold" if now.hits else styled.MUTED))
    if now.hits and tried.probe:
        pick = styled.line(pick, "  ", _verdict(tried.probe, name, not trial.misfits(name)))
    yield field("pick", styled.line(pick, styled.muted(f"  {_interval_text(now, before)}")))
    if misfits := trial.misfits(name):
        why = clip("; ".join(problems_in(misfits[0])), 160)
        words = f"the arguments did not fit in {count(len(misfits), 'sample')}: {why}"
        yield field("", styled.line((words, "yellow")))


def _verdict(probe: Probe, name: str | None, do_arguments_fit: bool) -> Text:
    if any(is_named(name, never) for never in probe.never):
        return styled.line(("✗ its probe forbids this", "red"))
    if not probe.expect:
        return Text()
    if not is_named(name, probe.expect):
        return styled.line((f"✗ its probe expects {probe.expect}", "red"))
    return styled.line(("✓ as its probe expects", "green" if do_arguments_fit else ""))


def _interval_text(now: Rate, before: Rate | None) -> str:
    """The range in which the true rate is likely to be."""
    was = f", was {before.interval_text}" if before else ""
    return f"likely {now.interval_text}{was}"
