"""Splits the whole cost of a run into kinds that do not overlap."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from shelfscope.analysis.runs.evidence import Evidence
from shelfscope.prompts.response import Tokens
from shelfscope.runs.model import Answerer, EventKind, Run


class SpendKind(StrEnum):
    """What money can go on. `conversation` is the earlier turns, read again."""

    PROMPT = "prompt"
    CONVERSATION = "conversation"
    NEW_INPUT = "new-input"
    OUTPUT = "output"
    CACHE_BREAK = "cache-break"
    SUB_AGENT = "sub-agent"
    SIDE_REQUEST = "side-request"


class Share(NamedTuple):
    """One kind's part of a run's cost, in dollars."""

    kind: SpendKind
    cost: float


class TurnSplit(NamedTuple):
    """One turn's cost by kind, in dollars. It is all zero if the turn's cost is unknown."""

    prompt: float = 0.0
    conversation: float = 0.0
    new_input: float = 0.0
    output: float = 0.0
    cache_break: float = 0.0


def fresh_starts(run: Run) -> set[int]:
    """The turns whose conversation took the place of the one before."""
    return {
        event.turn + 1
        for event in run.events
        if event.kind is EventKind.COMPACTION and not event.is_microcompact
    }


def _tokens_read_again(evidence: Evidence) -> Iterator[int]:
    """For each turn, how much of its conversation the turn before had sent too."""
    run, starts = evidence.run, fresh_starts(evidence.run)
    before = 0
    for n, (turn, layers) in enumerate(zip(run.turns, evidence.layers, strict=True)):
        # Each sample of a trial is a request of its own.
        if n in starts or run.answered_by == Answerer.TRIAL:
            before = 0
        now = max(turn.tokens.sent - layers.fixed, 0)
        yield min(before, now)
        if turn.tokens.sent:
            before = now


def turn_splits(evidence: Evidence) -> list[TurnSplit]:
    """Each turn's cost by kind. What a cache break added is in no other kind."""
    splits = []
    for n, read_again in enumerate(_tokens_read_again(evidence)):
        used, rates = evidence.run.turns[n].tokens, evidence.rates[n]
        if rates is None:
            splits.append(TurnSplit())
            continue
        fixed = min(evidence.layers[n].fixed, used.sent)
        new_start = fixed + read_again
        splits.append(
            TurnSplit(
                prompt=evidence.cost_without_break(n, 0, fixed) or 0.0,
                conversation=evidence.cost_without_break(n, fixed, read_again) or 0.0,
                new_input=evidence.cost_without_break(n, new_start, used.sent - new_start) or 0.0,
                output=rates.cost(Tokens(output=used.output)),
                cache_break=evidence.cost_of_break(n) or 0.0,
            )
        )
    return splits


def spend(splits: Sequence[TurnSplit], sub_agents: float, side_requests: float) -> list[Share]:
    """The kinds that cost anything, in the order of `SpendKind`."""
    costs = {
        SpendKind.PROMPT: sum(split.prompt for split in splits),
        SpendKind.CONVERSATION: sum(split.conversation for split in splits),
        SpendKind.NEW_INPUT: sum(split.new_input for split in splits),
        SpendKind.OUTPUT: sum(split.output for split in splits),
        SpendKind.CACHE_BREAK: sum(split.cache_break for split in splits),
        SpendKind.SUB_AGENT: sub_agents,
        SpendKind.SIDE_REQUEST: side_requests,
    }
    return [Share(kind, cost) for kind, cost in costs.items() if cost > 0]
