"""Answers that were cut off, refused or blocked."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.analysis.runs.problems.turn_ranges import turns_text
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.text import clip
from shelfscope.prompts.prices import total_cost
from shelfscope.runs.model import Call, EventKind, Run
from shelfscope.runs.stop_reasons import Stop, stop_of

_ADVICE = {
    Stop.OUTPUT_LIMIT: "Raise the limit on output tokens, or ask for less in one answer.",
    Stop.CONTEXT_WINDOW: "Shorten the prompt, or compact the conversation.",
    Stop.REFUSED: "Reword or remove what the model refused, and have the agent handle a refusal.",
    Stop.FILTERED: "Reword or remove what set off the filter, and have the agent handle a block.",
    Stop.MALFORMED_CALL: (
        "Offer the tools that the prompt names, simplify their schemas, and retry such a turn."
    ),
}
_ADVICE_WITH_NO_TEXT = "Raise the limit on output tokens, which counts reasoning, or reason less."


class _EarlyEnd(NamedTuple):
    """The turns of a run that ended early in one way, and what to say of them."""

    stop: Stop
    turns: list[int]
    text: str
    advice: str
    # The first call that an answer was cut inside, if any was.
    call: Call | None


def findings(run: Run) -> Iterator[Finding]:
    """A warning for each way in which answers ended early, at the first turn that did."""
    for end in _early_ends(run):
        first = run.turns[end.turns[0]]
        subject = (first.stop_reason,)
        yield Finding(
            Severity.WARNING,
            end.stop.code,
            run.file,
            first.line,
            end.text,
            end.advice,
            None,
            subject,
        )


def verdict_lines(evidence: Evidence) -> Iterator[VerdictLine]:
    """A line for each way in which answers ended early. Its cost is that of those turns."""
    run = evidence.run
    for end in _early_ends(run):
        spent = [(evidence.rates[n], run.turns[n].tokens) for n in end.turns]
        cost = total_cost(rates and rates.cost(used) for rates, used in spent if any(used))
        amount = sum(sum(used) for _, used in spent)
        turn, call = (end.call.turn, end.call.seq) if end.call else (end.turns[0], None)
        text = end.text[0].upper() + end.text[1:]
        yield VerdictLine("stop", text, turn, amount, cost, end.advice, call)


def _early_ends(run: Run) -> Iterator[_EarlyEnd]:
    by_stop: dict[Stop, list[int]] = defaultdict(list)
    for number, turn in enumerate(run.turns):
        if stop := stop_of(turn):
            by_stop[stop].append(number)
    for stop, turns in by_stop.items():
        words = dict.fromkeys(run.turns[n].stop_reason for n in turns)
        reason = clip(", ".join(words), 60)
        if stop.code == "cut-off":
            yield _cut_off(run, stop, turns, reason)
            continue
        what = {
            Stop.REFUSED: "refused by the model",
            Stop.FILTERED: f"blocked by the provider ({reason})",
            Stop.MALFORMED_CALL: f"ended by a call that the provider rejected ({reason})",
        }[stop]
        yield _EarlyEnd(stop, turns, f"{_subject(run, turns)} {what}", _ADVICE[stop], None)


def _subject(run: Run, turns: list[int]) -> str:
    """The start of a sentence about these turns' answers, with its verb."""
    if len(turns) == 1:
        return f"the answer at turn {turns[0]} was"
    which = "" if len(turns) == len(run.turns) else f" ({turns_text(turns)})"
    return f"{len(turns):,} of {len(run.turns):,} answers{which} were"


def _cut_off(run: Run, stop: Stop, turns: list[int], reason: str) -> _EarlyEnd:
    text = f"{_subject(run, turns)} cut off at {reason}"
    advice = _ADVICE[stop]
    limits = {run.turns[n].max_tokens for n in turns}
    if stop is Stop.OUTPUT_LIMIT and len(limits) == 1 and None not in limits:
        text += f" ({limits.pop():,})"
    # The last thing that the model wrote in each turn, apart from its reasoning.
    written = (EventKind.ASSISTANT, EventKind.CALL)
    last = {event.turn: event for event in run.events if event.kind in written}
    endings = [last[n] for n in turns if n in last]
    calls = [run.calls[event.at] for event in endings if event.kind is EventKind.CALL]
    if calls:
        text += _inside_call(run, calls, len(turns))
    elif not endings and stop is Stop.OUTPUT_LIMIT and _has_answers(run, turns):
        text += ", before any text"
        advice = _ADVICE_WITH_NO_TEXT
    return _EarlyEnd(stop, turns, text, advice, calls[0] if calls else None)


def _has_answers(run: Run, turns: list[int]) -> bool:
    """Whether the record would hold these turns' text. A trace may leave it out."""
    return all(run.exchange_at(run.turns[n]) for n in turns)


def _inside_call(run: Run, calls: list[Call], turn_count: int) -> str:
    """The end of a sentence on answers whose last block was one of these calls."""
    names = clip(" or ".join(dict.fromkeys(call.name for call in calls)), 60)
    share = "" if len(calls) == turn_count else f"{len(calls):,} of them "
    arguments = run.fetch([call.asked_at for call in calls])
    if not any(arguments):
        state = "are empty"
    elif all(isinstance(given, str) or not given for given in arguments):
        state = "are incomplete"
    else:
        state = "may be incomplete"
    return f", {share}inside the call to {names}, so its arguments {state}"
