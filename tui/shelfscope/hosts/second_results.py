"""Notices a call that a host's transcript answers twice."""

from shelfscope.runs.draft import Draft, RecordedResult
from shelfscope.runs.model import CallResult, RunContents, SecondResult, answer_text


def note_second_result(
    run: Draft, contents: RunContents, call_id: str, result: RecordedResult
) -> None:
    """Note `result`, which is yet to be added, if its call has already worked with another text.

    Both must be successes, because a host may follow a result with a notice of an interrupt.
    """
    seq = run.call_index.get(call_id)
    if seq is None or run.calls[seq].result is not CallResult.OK:
        return
    if result.result is not CallResult.OK:
        return
    answers = contents.fetch([run.calls[seq].answered_at, result.at])
    if None in answers or any(known.call == seq for known in run.second_results):
        return
    first, second = map(answer_text, answers)
    if first != second:
        run.second_results.append(SecondResult(seq, result.line, first, second))
