"""A message that was tried on a model, as the console shows it."""

from collections.abc import Iterator

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.controllers.trials import Tried
from shelfscope.app.rows import Row, field
from shelfscope.base.text import clip, count
from shelfscope.prompts.prices import dollars
from shelfscope.runs.model import answer_text
from shelfscope.trials.rate import Rate
from shelfscope.trials.samples import SAMPLES


def trial_rows(tried: Tried) -> Iterator[Row | Text | None]:
    """The first sample step by step, and then the rates of all, beside the last trial's."""
    trial, before = tried.trial, tried.before
    progress = f"{len(trial.samples)} of {SAMPLES} samples" if tried.is_running else trial.model
    yield Row(styled.line(("try ", styled.MUTED), (tried.message, "bold")), styled.muted(progress))
    if tried.notice:
        yield field("model", styled.muted(tried.notice))
    for attempt in tried.steps:
        key = styled.muted(f"  {attempt.key or ''}")
        yield field("step", styled.line(f"{attempt.call.name} ", styled.word(attempt.outcome), key))
        found = " ".join(str(attempt.error or answer_text(attempt.answer)).split())
        yield field("", styled.muted(clip(found, 130)))
    if answer := trial.samples[0].answer if trial.samples else tried.text:
        yield field("answer", clip(answer, 1500))
    for name in dict([*trial.picks, *(before.picks if before and trial.decided else ())]):
        rate = _rate_text(trial.rate(name), before.rate(name) if before else None)
        line = styled.line((f"{name or '(no call)'} {rate}", "bold green" if name else ""))
        if trial.misfits(name):
            line += styled.muted(f"  {trial.fit_text(name)}")
        yield field("pick", line)
    for step, times in trial.came_first:
        yield field("first", styled.muted(f"in {count(times, 'sample')}: {step}"))
    for why, times in trial.undecided:
        yield field("pick", styled.muted(f"{times} undecided: {why}"))
    if trial.stopped:
        yield field("error", styled.error_line(trial.stopped))
    if trial.samples and not tried.is_running:
        cost = "" if tried.budget.cost is None else f"{dollars(tried.budget.cost)} at list prices. "
        yield field("next", styled.muted(f"{cost}Edit and save, then ctrl+y tries it again."))
    yield None


def _rate_text(now: Rate, before: Rate | None) -> str:
    """Such as "0/5 → 5/5 (57% to 100%, was 0% to 43%)"."""
    if before is None:
        return str(now)
    intervals = f"{now.interval_text}, was {before.interval_text}"
    return f"{before.fraction_text} → {now.fraction_text} ({intervals})"
