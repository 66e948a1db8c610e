"""One call's stages, as the console shows them."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.rows import Row, field
from shelfscope.base.errors import AxError
from shelfscope.base.text import clip
from shelfscope.calls.attempt import Attempt, Outcome
from shelfscope.calls.misfits import Misfit, misfit_in
from shelfscope.runs.model import answer_text

_MOST, _MOST_PROBLEMS = 4000, 20
_MEANINGS: dict[str, str] = {
    Outcome.GRANTED: "its claim was the first",
    Outcome.DUPLICATE: "it did not run again",
    Outcome.REFUSED: "nothing ran",
    Outcome.UNKNOWN: "it may or may not have run",
    "error": "it ran, and failed",
}


def stages(attempt: Attempt, key: int) -> Iterator[Row | Text | None]:
    """The outcome, anything that is wrong, and each stage. `key` marks the first row."""
    call = attempt.call
    outcome = "running" if attempt.is_running else attempt.outcome
    if outcome is Outcome.GRANTED and attempt.error:
        outcome = "error"
    took = ""
    if attempt.took_ms is not None and outcome is not Outcome.DUPLICATE:
        took = f"{attempt.took_ms:,.1f} ms"
    seq = "?" if attempt.seq is None else attempt.seq
    title = styled.line(
        styled.padded(f"call {seq} ", 9, styled.MUTED),
        (call.name or str(call.args)[:40], "bold"),
        "  ",
        styled.word(outcome),
        (f"  {_MEANINGS.get(outcome, '')}", styled.MUTED),
    )
    yield Row(title, styled.muted(took), key)
    if attempt.error:
        misfit = misfit_in(attempt.error)
        yield from _misfit_rows(misfit) if misfit else _error_rows(attempt.error)
    # A duplicate is kept short, so that the call which it repeats stays in view above it.
    is_new = outcome is not Outcome.DUPLICATE
    if attempt.resolved and is_new:
        how = "through the built-in tool `call`" if attempt.asked.name == "call" else "directly"
        yield field("sent", styled.line(how, (f", with the id {call.id}", styled.MUTED)))
    if attempt.action and is_new:
        action = clip(attempt.action.decode(), _MOST)
        yield field(
            "action",
            styled.line(action, (f"  {styled.in_bytes(len(attempt.action))}", styled.MUTED)),
        )
    if attempt.key:
        made_of = styled.muted("  from run, call number, action")
        yield field("key", styled.line(str(attempt.key), made_of))
    for note in attempt.notes():
        yield field("note", styled.line((note, "yellow")))
    if attempt.is_running:
        yield field("answer", styled.muted("waiting… ctrl+t cancels"))
    elif not attempt.error:
        yield field("answer", clip(answer_text(attempt.answer), _MOST))
    yield None


def _error_rows(error: AxError) -> Iterator[Row]:
    problem = styled.block(clip(error.subject, _MOST), "red")
    yield field("problem", Text.assemble(problem, styled.muted(f"  {error.code}")))
    if error.nearby:
        yield field("similar", ", ".join(error.nearby))
    yield field("next", clip(error.recovery, _MOST))


def _misfit_rows(misfit: Misfit) -> Iterator[Row]:
    for n, problem in enumerate(misfit.problems[:_MOST_PROBLEMS]):
        yield field("" if n else "problem", styled.line((problem, "red")))
    if rest := misfit.problems[_MOST_PROBLEMS:]:
        yield field("", styled.muted(f"… and {len(rest):,} more; C copies them all"))
    width = min(max((cell_len(each.name) for each in misfit.arguments), default=0), 24)
    for n, (name, rules, description) in enumerate(misfit.arguments):
        label = styled.padded("" if n else "it takes", 9, styled.MUTED)
        lead = styled.line(label, styled.padded(clip(name, 40), width, "bold"), "  ")
        yield Row(styled.line(rules, styled.muted(f"  {description}")), lead=lead)
    yield field("next", "Correct the arguments. ↑ brings back earlier calls.")
