"""One call's stages, as the console shows them."""

from collections.abc import Iterator

from rich.text import Text

from shelfscope.app import look
from shelfscope.app.lines import Row, field
from shelfscope.calls.attempt import Attempt
from shelfscope.core.text import clip
from shelfscope.runs.model import answer_text

_MOST = 4000


def stages(attempt: Attempt, key: int) -> Iterator[Row | Text | None]:
    call = attempt.call
    outcome = "running" if attempt.is_running else attempt.outcome
    took = (
        f"{attempt.took_ms:,.1f} ms"
        if attempt.took_ms is not None and outcome != "duplicate"
        else ""
    )
    seq = "?" if attempt.seq is None else attempt.seq
    title = look.line(
        (f"#{seq} ", look.MUTED),
        (call.name or str(call.args)[:40], "bold"),
        "  ",
        look.word(outcome),
    )
    yield Row(title, look.line((took, look.MUTED)), key)
    if attempt.resolved:
        how = "through call" if attempt.asked.name == "call" else "directly"
        yield field("resolved", look.line(call.name, (f" {how}, id {call.id}", look.MUTED)))
    if attempt.action:
        action = clip(attempt.action.decode(), _MOST)
        yield field(
            "action", look.line(action, (f"  {look.in_bytes(len(attempt.action))}", look.MUTED))
        )
    if attempt.key:
        yield field("key", str(attempt.key))
    for note in attempt.notes():
        yield field("claim", look.line((note, "yellow")))
    if error := attempt.error:
        yield field(
            "error", look.line((error.code, "red"), " ") + look.block(clip(error.subject, _MOST))
        )
        yield field("next", clip(error.recovery, _MOST))
        if error.nearby:
            yield field("nearby", ", ".join(error.nearby))
    elif attempt.is_running:
        yield field("answer", look.line(("waiting… ctrl+t cancels", look.MUTED)))
    else:
        yield field("answer", clip(answer_text(attempt.answer), _MOST))
    yield None
