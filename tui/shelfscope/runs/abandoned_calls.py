"""Finds the calls that a run went on without answering."""

from collections.abc import Sequence

from shelfscope.runs.model import Answerer, Call, EventKind, Run


def abandoned_calls(run: Run, unanswered: Sequence[Call]) -> list[Call]:
    """Those of the `unanswered` calls whose result was lost.

    A call after the last turn or user message may still be running, so it is not among them.
    """
    # A trial never runs the call that it picks, and a damaged line may have held the result.
    if not unanswered or run.answered_by == Answerer.TRIAL or run.is_partial:
        return []
    starts = (EventKind.TURN, EventKind.USER)
    last_start = max((event.line for event in run.events if event.kind in starts), default=0)
    return [call for call in unanswered if call.line < last_start or call.turn < len(run.turns) - 1]
