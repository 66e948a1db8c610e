"""What each of the user's messages cost, and what starting afresh at it would have saved."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from shelfscope.analysis.runs.evidence import Evidence
from shelfscope.analysis.runs.money import cost_of_all, turn_cost
from shelfscope.analysis.runs.spending.split import fresh_starts
from shelfscope.analysis.runs.timeline import whole_texts
from shelfscope.prompts.prices import Prices, Rates, total_cost
from shelfscope.runs.draft import plain_words
from shelfscope.runs.model import EventKind, Run
from shelfscope.runs.summary import Summary

_FREE = Rates(0, 0, 0, 0)


class MessageCost(NamedTuple):
    """One thing that the user said, and what the work on it cost. An unknown cost is None."""

    # The first turn that was sent it.
    turn: int
    text: str
    # The turns up to the next message, with the sub-agents and side requests that they started.
    cost: float | None
    # What these turns paid for the conversation that came before the message.
    saved_afresh: float | None


def _what_was_said(run: Run) -> list[tuple[int, str]]:
    """The turn and the words of each message. A host's own context is no message."""
    events = [event for event in run.events if event.kind is EventKind.USER]
    # The blocks of one request share its line, and the user's own words come last.
    said = {
        (event.turn + 1, event.line): words
        for event, text in zip(events, whole_texts(run, events), strict=True)
        if (words := plain_words(text))
    }
    return [(turn, words) for (turn, _), words in said.items()]


def _starting_turns(run: Run, agents: Sequence[Summary]) -> list[int]:
    """The turn that started each of `agents`, in which a parent comes before its children."""
    by_child = {call.child: call.turn for call in run.calls if call.child}
    by_call = {call.id: call.turn for call in run.calls if call.id}
    times = list(accumulate((turn.time_ms or 0 for turn in run.turns), max))
    turns: list[int] = []
    for agent in agents:
        if agent.id in by_child:
            turn = by_child[agent.id]
        elif agent.parent in by_child:
            turn = by_child[agent.parent]
        elif agent.parent_call in by_call:
            turn = by_call[agent.parent_call]
        else:
            turn = bisect_right(times, agent.started * 1000) - 1
        by_child[agent.id] = turn
        turns.append(max(turn, 0))
    return turns


def _cost_of_earlier_talk(evidence: Evidence, turns: range, starts: set[int]) -> float | None:
    """What these turns paid for the conversation before them, until a compaction removed it."""
    run = evidence.run
    last = next((n for n in reversed(range(turns.start)) if run.turns[n].tokens.sent), None)
    if last is None:
        return 0.0
    used = run.turns[last].tokens
    earlier = used.sent + used.output - evidence.layers[last].fixed
    costs: list[float | None] = [0.0]
    for n in turns:
        if n in starts:
            break
        if sent := run.turns[n].tokens.sent:
            fixed = evidence.layers[n].fixed
            earlier = max(min(earlier, sent - fixed), 0)
            costs.append(evidence.cost_of_stretch(n, fixed, earlier))
    return total_cost(costs)


def message_costs(
    evidence: Evidence, agents: Sequence[Summary], prices: Prices
) -> list[MessageCost]:
    """One for each message, in order. `agents` are the run's sub-agents and side requests."""
    run = evidence.run
    said = _what_was_said(run)
    first_turns = [turn for turn, _ in said]
    started: list[list[Summary]] = [[] for _ in said]
    if said:
        for agent, turn in zip(agents, _starting_turns(run, agents), strict=True):
            started[max(bisect_right(first_turns, turn) - 1, 0)].append(agent)
    spans = [range(start, end) for start, end in pairwise([*first_turns, len(run.turns)])]
    starts = fresh_starts(run)
    found = []
    for (turn, words), turns, own_agents in zip(said, spans, started, strict=True):
        paid = [n for n in turns if any(run.turns[n].tokens)]
        costs = [turn_cost(run.turns[n], evidence.rates[n]) for n in paid]
        if any(agent.spends for agent in own_agents):
            costs.append(cost_of_all(own_agents, prices))
        # A message cost nothing if no turn answered it, or only a stand-in or a replay.
        is_free = all(evidence.rates[n] == _FREE for n in turns)
        cost = 0.0 if is_free and not costs else total_cost(costs)
        saved = _cost_of_earlier_talk(evidence, turns, starts) if cost else cost
        found.append(MessageCost(turn, words, cost, saved))
    return found
