"""The verdict's lines for large results, the growth of the context, and the model's output."""

import heapq
from collections.abc import Iterator, Sequence

from shelfscope.analysis.runs.composition import compacted_turns, token_scale
from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.analysis.runs.spending.split import TurnSplit
from shelfscope.base.text import clip, count
from shelfscope.prompts.prices import total_cost
from shelfscope.runs.call_arguments import target_of
from shelfscope.runs.model import Answerer

_MOST_RESULTS = 10
# A result is large from this many tokens, if it is also this share of the largest context.
_LARGE_TOKENS, _LARGE_SHARE = 1500, 0.05
# Growth and output get a line from this share of the run's cost, or else of its tokens.
_SMALLEST_SHARE = 0.05
# Advice on growth or output is given from this many tokens in one turn.
_LONG_CONVERSATION, _LONG_ANSWER = 20_000, 1000


def carried_lines(evidence: Evidence) -> Iterator[VerdictLine]:
    """A line for each large result that later turns were sent."""
    run, compactions = evidence.run, compacted_turns(evidence.run)
    # What one sample of a trial has read is not carried into the next.
    if run.answered_by == Answerer.TRIAL:
        return
    sent, scale = [turn.tokens.sent for turn in run.turns], token_scale(run)
    for call in heapq.nlargest(_MOST_RESULTS, run.calls, key=lambda call: call.size):
        end = next((turn for turn in compactions if turn > call.turn), len(sent))
        later = evidence.counted(range(call.turn + 1, end)) if call.turn >= 0 else []
        if not later:
            continue
        start, size = sent[call.turn], round(call.size * scale.results)
        # A transcript may hold more of a result than the host sent, so the growth is its limit.
        if run.turns[later[0]].sizes is None and sent[later[0]] > start:
            size = min(size, sent[later[0]] - start)
        # An agent may also drop old results without saying so.
        later = [n for n in later if evidence.layers[n].results >= size / 2]
        if later and size >= max(_LARGE_TOKENS, _LARGE_SHARE * max(sent)):
            target = clip(target_of(run.fetch([call.asked_at])[0], run.workspace), 40)
            text = (
                f"One {call.name}{f' of {target}' if target else ''}, {size:,} tokens, "
                f"was carried for {count(len(later), 'turn')}"
            )
            cost = total_cost(_cost_of_result(evidence, n, start, size) for n in later)
            advice = "Have the tool return less, or give such reading to a sub-agent."
            index = run.index_of(call)
            yield VerdictLine("carried", text, call.turn, size * len(later), cost, advice, index)


def _cost_of_result(evidence: Evidence, turn: int, start: int, size: int) -> float | None:
    """Its size is an estimate, so the stretch is kept within the turn's conversation."""
    sent = evidence.run.turns[turn].tokens.sent
    size = min(size, sent - evidence.layers[turn].fixed)
    return evidence.cost_without_break(turn, min(start, sent - size), size)


def _known(evidence: Evidence, cost: float) -> float | None:
    """`cost`, unless a turn that used tokens has no price."""
    turns = zip(evidence.run.turns, evidence.rates, strict=True)
    return None if any(rates is None and any(turn.tokens) for turn, rates in turns) else cost


def _is_worth_a_line(line: VerdictLine, evidence: Evidence, splits: Sequence[TurnSplit]) -> bool:
    whole = sum(map(sum, splits))
    if line.cost is not None and whole:
        return line.cost >= _SMALLEST_SHARE * whole
    return line.tokens > _SMALLEST_SHARE * sum(evidence.run.tokens)


def growth_lines(
    evidence: Evidence, splits: Sequence[TurnSplit], carried: Sequence[VerdictLine]
) -> Iterator[VerdictLine]:
    """A line for the conversation, without the results that have a line in `carried`."""
    run, layers = evidence.run, evidence.layers
    turns = evidence.counted(range(len(layers)))
    if not turns:
        return
    sent = {n: run.turns[n].tokens.sent for n in turns}
    first, peak = turns[0], max(turns, key=sent.__getitem__)
    longest = max(sent[n] - layers[n].fixed for n in turns)
    advice = ""
    if sent[peak] > sent[first]:
        sizes = f"from {sent[first]:,} to {sent[peak]:,} tokens"
        text = f"The context grew {sizes} by turn {peak}"
        if carried:
            text = f"The rest of the context's growth, {sizes}"
        if longest >= _LONG_CONVERSATION:
            advice = "Each turn pays for all before it. Compact sooner, or start afresh more often."
    else:
        text = f"The messages were up to {count(longest, 'token')} in {count(len(turns), 'turn')}"
    amount = sum(sent[n] - layers[n].fixed for n in turns) - sum(line.tokens for line in carried)
    cost = sum(split.conversation + split.new_input for split in splits)
    cost -= sum(line.cost or 0 for line in carried)
    line = VerdictLine("growth", text, peak, max(amount, 0), _known(evidence, max(cost, 0)), advice)
    if len(turns) > 1 and _is_worth_a_line(line, evidence, splits):
        yield line


def output_lines(evidence: Evidence, splits: Sequence[TurnSplit]) -> Iterator[VerdictLine]:
    """A line for all that the model wrote. It leads to the longest answer."""
    written = [turn.tokens.output for turn in evidence.run.turns]
    if not any(written):
        return
    most = max(written)
    turn = written.index(most)
    text = f"The model wrote {count(sum(written), 'token')}"
    if len(written) > 1:
        text += f", the most at turn {turn} ({most:,})"
    advice = "Ask for shorter answers or less reasoning." if most >= _LONG_ANSWER else ""
    cost = _known(evidence, sum(split.output for split in splits))
    line = VerdictLine("output", text, turn, sum(written), cost, advice)
    if _is_worth_a_line(line, evidence, splits):
        yield line
