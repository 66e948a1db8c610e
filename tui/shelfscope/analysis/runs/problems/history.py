"""A system prompt that disappears, and a history that is sent twice.

Threading marks the turns that have either fault. This module puts them into words.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.analysis.runs.problems.turn_ranges import turns_text
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.text import count, tokens
from shelfscope.prompts.prices import total_cost
from shelfscope.prompts.request import Request
from shelfscope.prompts.wire import parse_request
from shelfscope.runs.model import Run
from shelfscope.runs.threads.copies import is_doubled_at, messages_in, system_text
from shelfscope.runs.threads.outline import is_spoken, key_of


class _Fault(NamedTuple):
    """A fault of the history: its finding's code, the turns that have it, and what to say."""

    code: str
    turns: list[int]
    text: str
    advice: str


def findings(run: Run) -> Iterator[Finding]:
    """One warning for each fault, at the first turn that has it."""
    for code, turns, text, advice in _faults(run):
        yield Finding(Severity.WARNING, code, run.file, run.turns[turns[0]].line, text, advice)


def verdict_lines(evidence: Evidence) -> Iterator[VerdictLine]:
    """One line for each fault. Only a repeat has a cost, which is that of the repeated text."""
    run = evidence.run
    for code, turns, text, advice in _faults(run):
        amount, costs = 0, []
        for number in evidence.counted(range(len(run.turns))) if code == "history-repeated" else ():
            if repeated := _repeated_tokens(run, number):
                start = run.turns[number].tokens.sent - repeated
                amount += repeated
                costs.append(evidence.cost_of_stretch(number, start, repeated))
        cost = total_cost(costs) if costs else None
        yield VerdictLine("history", text[0].upper() + text[1:], turns[0], amount, cost, advice)


def _faults(run: Run) -> Iterator[_Fault]:
    if lost := [n for n, turn in enumerate(run.turns) if turn.has_lost_system]:
        yield _lost_system(run, lost)
    if repeating := [n for n, turn in enumerate(run.turns) if turn.repeated_size]:
        yield _repeated_history(run, repeating)


def _lost_system(run: Run, turns: list[int]) -> _Fault:
    first = turns[0]
    text = f"{turns_text(turns)} {'have' if turns[1:] else 'has'} no system prompt"
    advice = "Send the system prompt with every request, and keep it when you trim the history."
    if link := _link_to_held(run, first):
        text += f": `instructions` are not carried over by {link}"
        advice = "Send `instructions` again with every request."
    elif dropped := _dropped_messages(run, first):
        messages = "message" if dropped == 1 else count(dropped, "message")
        text += f": it went at turn {first}, with the first {messages}"
    else:
        text += ", though the run had one until then"
    return _Fault("system-lost", turns, text, advice)


def _repeated_history(run: Run, turns: list[int]) -> _Fault:
    text = f"the history is sent twice in {turns_text(turns)}"
    advice = "Add each message once: look for a memory or a session that also gets the history."
    [recorded] = run.requests([run.turns[turns[0]]])
    blocks = recorded.request.blocks if recorded else ()
    if any(is_doubled_at(blocks, n) for n in range(len(blocks))):
        text += ": the user's message is there twice in a row"
        advice = "Add the user's message once: look for a history that has it before it is sent."
    elif any(block.role == "assistant" for block in messages_in(system_text(blocks), blocks)):
        text += ": the system prompt has a copy of the messages"
        advice = "Send the conversation as messages only, and take it out of the system prompt."
    elif link := _link_to_held(run, turns[0]):
        text += f": the input repeats messages that {link} already brings"
        advice = f"Send only the new messages with {link}, or send them all without it."
    most = max(_repeated_tokens(run, n) for n in turns)
    text += f" ({'up to ' if turns[1:] else ''}about {count(most, 'token')} a turn)"
    return _Fault("history-repeated", turns, text, advice)


def _repeated_tokens(run: Run, number: int) -> int:
    """An estimate of the tokens that a turn sent a second time."""
    turn = run.turns[number]
    estimate = tokens(turn.repeated_size, turn.model)
    return min(estimate, turn.tokens.sent) if turn.tokens.sent else estimate


def _link_to_held(run: Run, number: int) -> str:
    """The field by which a turn's request continues what the provider holds, if it has one."""
    stored = run.exchange_at(run.turns[number])
    body = stored.body() if stored else None
    request = parse_request(body.value) if body else Request()
    if request.previous_response_id:
        return "`previous_response_id`"
    return "`conversation`" if request.conversation else ""


def _dropped_messages(run: Run, number: int) -> int:
    """How many messages of the turn before are missing from the start of this turn's request."""
    before, now = run.requests(run.turns[number - 1 : number + 1])
    if before is None or now is None:
        return 0
    kept = {key_of(block) for block in now.request.blocks}
    spoken = filter(is_spoken, before.request.blocks)
    return len({block.message for block in takewhile(lambda b: key_of(b) not in kept, spoken)})
