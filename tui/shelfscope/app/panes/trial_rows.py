"""A message that was tried on a model, as the console shows it."""

from collections.abc import Iterator

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.controllers.trials import Tried
from shelfscope.app.rows import Row, field
from shelfscope.base.text import clip, count
from shelfscope.prompts.prices import dollars
from shelfscope.runs.model import answer_text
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
        was = f"{before.rate(name)} → " if before else ""
        rate = styled.line(
            (f"{name or '(no call)'} {was}{trial.rate(name)}", "bold green" if name else "")
        )
        yield field(
            "pick", rate + styled.muted(f"  {trial.fit_text(name)}" * bool(trial.misfits(name)))
        )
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
