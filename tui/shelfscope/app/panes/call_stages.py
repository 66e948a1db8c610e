"""One call's stages, as the console shows them."""

from collections.abc import Iterator

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.rows import Row, field
from shelfscope.base.text import clip
from shelfscope.calls.attempt import Attempt, Outcome
from shelfscope.runs.model import answer_text

_MOST = 4000


def stages(attempt: Attempt, key: int) -> Iterator[Row | Text | None]:
    """From resolving to the answer. `key` marks the first row."""
    call = attempt.call
    outcome = "running" if attempt.is_running else attempt.outcome
    if outcome is Outcome.GRANTED and attempt.error:
        outcome = "error"
    took = ""
    if attempt.took_ms is not None and outcome is not Outcome.DUPLICATE:
        took = f"{attempt.took_ms:,.1f} ms"
    seq = "?" if attempt.seq is None else attempt.seq
    title = styled.line(
        (f"#{seq} ", styled.MUTED),
        (call.name or str(call.args)[:40], "bold"),
        "  ",
        styled.word(outcome),
    )
    yield Row(title, styled.muted(took), key)
    if attempt.resolved:
        how = "through call" if attempt.asked.name == "call" else "directly"
        yield field("resolved", styled.line(call.name, (f" {how}, id {call.id}", styled.MUTED)))
    if attempt.action:
        action = clip(attempt.action.decode(), _MOST)
        yield field(
            "action",
            styled.line(action, (f"  {styled.in_bytes(len(attempt.action))}", styled.MUTED)),
        )
    if attempt.key:
        yield field("key", str(attempt.key))
    for note in attempt.notes():
        yield field("note", styled.line((note, "yellow")))
    if error := attempt.error:
        yield field(
            "error",
            styled.line((error.code, "red"), " ") + styled.block(clip(error.subject, _MOST)),
        )
        yield field("next", clip(error.recovery, _MOST))
        if error.nearby:
            yield field("nearby", ", ".join(error.nearby))
    elif attempt.is_running:
        yield field("answer", styled.muted("waiting… ctrl+t cancels"))
    else:
        yield field("answer", clip(answer_text(attempt.answer), _MOST))
    yield None
