"""The few lines that say what a run's money went on, and what went wrong in it."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from shelfscope.analysis.runs.arguments import target_of
from shelfscope.analysis.runs.cache_breaks import BreakCause
from shelfscope.analysis.runs.composition import compacted_turns
from shelfscope.analysis.runs.diagnoses import provider_errors
from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.analysis.runs.problems import history, loop_lines, never_cached, stops
from shelfscope.base.text import clip, count, tokens
from shelfscope.prompts.prices import total_cost
from shelfscope.runs.model import Answerer, Run

MOST_LINES = 5
# A result is large from this many tokens, if it is also this share of the largest context.
_LARGE_TOKENS, _LARGE_SHARE = 1500, 0.05
_WHAT_HAPPENED = {
    BreakCause.TOOLS: "the tools changed",
    BreakCause.SYSTEM: "the system prompt changed",
    BreakCause.MESSAGES: "earlier messages changed",
    BreakCause.MODEL: "the model changed",
    BreakCause.COMPACTION: "the history was compacted",
    BreakCause.SETTINGS: "a setting changed",
    BreakCause.RESUME: "the run was resumed",
    BreakCause.EXPIRED: "it expired during a pause",
    BreakCause.UNKNOWN: "the record does not show why",
}


def _carried(evidence: Evidence) -> Iterator[VerdictLine]:
    run, compactions = evidence.run, compacted_turns(evidence.run)
    sent = [turn.tokens.sent for turn in run.turns]
    for call in heapq.nlargest(2 * MOST_LINES, run.calls, key=lambda call: call.size):
        end = next((turn for turn in compactions if turn > call.turn), len(sent))
        later = evidence.counted(range(call.turn + 1, end)) if call.turn >= 0 else []
        if not later:
            continue
        # A host may cut a result before it sends it, so the growth of the prompt is its limit.
        start, size = sent[call.turn], tokens(call.size, run.turns[call.turn].model)
        size = min(size, sent[later[0]] - start) if sent[later[0]] > start else size
        # An agent may also drop old results without saying so.
        later = [n for n in later if sent[n] >= size and evidence.layers[n].results >= size / 2]
        if later and size >= max(_LARGE_TOKENS, _LARGE_SHARE * max(sent)):
            target = clip(target_of(run.fetch([call.asked_at])[0], run.workspace), 40)
            text = (
                f"One {call.name}{f' of {target}' if target else ''}, {size:,} tokens, "
                f"was carried for {count(len(later), 'turn')}"
            )
            cost = total_cost(evidence.cost_of_stretch(n, start, size) for n in later)
            advice = "Have the tool return less, or give such reading to a sub-agent."
            index = run.calls.index(call)
            yield VerdictLine("carried", text, call.turn, size * len(later), cost, advice, index)


def _cache_breaks(evidence: Evidence) -> Iterator[VerdictLine]:
    by_cause = defaultdict(list)
    for turn, broken in evidence.breaks.items():
        by_cause[broken.cause].append(turn)
    for cause, turns in by_cause.items():
        first, costs = evidence.breaks[turns[0]], []
        for n in turns:
            lost, used = evidence.breaks[n].tokens, evidence.run.turns[n].tokens
            paid = evidence.cost_of_stretch(n, used.cache_read, lost)
            due = evidence.cost_of_stretch(n, -lost, lost)
            costs.append(None if paid is None or due is None else paid - due)
        where = f"{len(turns)} times, from turn" if len(turns) > 1 else "at turn"
        text = f"The cache broke {where} {turns[0]}: {_WHAT_HAPPENED[cause]}"
        text += f" ({first.source})" if first.source else ""
        lost = sum(evidence.breaks[n].tokens for n in turns)
        advice = "" if cause is BreakCause.UNKNOWN else first.fix
        yield VerdictLine("cache-break", text, turns[0], lost, total_cost(costs), advice)


def _fixed_text(evidence: Evidence) -> Iterator[VerdictLine]:
    turns = evidence.counted(range(len(evidence.layers)))
    sizes = [evidence.layers[n].fixed for n in turns]
    if len(turns) > 1 and any(sizes):
        text = (
            f"The system prompt and tools, {sizes[0]:,} tokens, went with all {len(turns):,} turns"
        )
        costs = (evidence.cost_of_stretch(n, 0, size) for n, size in zip(turns, sizes, strict=True))
        is_cached = any(
            turn.tokens.cache_read + turn.tokens.cache_write for turn in evidence.run.turns
        )
        advice = (
            "" if is_cached or sizes[0] < 4096 else "Nothing was cached. Turn on prompt caching."
        )
        yield VerdictLine("prompt", text, turns[0], sum(sizes), total_cost(costs), advice)


def _errors(run: Run) -> Iterator[VerdictLine]:
    """One line for all of them, with the last one's message, which may have ended the run."""
    errors = provider_errors(run)
    for event, message in errors[-1:]:
        turn, lead = max(event.turn, 0), "A request failed"
        if len(errors) > 1:
            lead = f"{len(errors)} requests failed, the last"
        text = f"{lead} at turn {turn}: {clip(' '.join(message.split()), 160)}"
        yield VerdictLine("error", text, turn, 0, None)


def verdict(
    evidence: Evidence, sub_agents: Sequence[VerdictLine], pause: Callable[[], None]
) -> list[VerdictLine]:
    """The lines, costliest first. An error and a loop always get one, whatever they cost."""
    # What one sample of a trial has read is not carried into the next.
    carried = () if evidence.run.answered_by == Answerer.TRIAL else _carried(evidence)
    kinds = (
        _errors(evidence.run), loop_lines.verdict_lines(evidence),
        stops.verdict_lines(evidence), history.verdict_lines(evidence),
        never_cached.verdict_lines(evidence),
        _cache_breaks(evidence), carried,
        sub_agents, _fixed_text(evidence),
    )  # fmt: skip

    def weight(line: VerdictLine) -> tuple[float, int]:
        return line.cost or 0, line.tokens

    reserved: list[VerdictLine] = []
    others: list[VerdictLine] = []
    for lines in kinds:
        pause()
        ranked = sorted(lines, key=weight, reverse=True)
        if ranked and ranked[0].kind in ("error", "loop"):
            reserved.append(ranked.pop(0))
        others += ranked
    costliest = heapq.nlargest(MOST_LINES - len(reserved), others, key=weight)
    return sorted([*reserved, *costliest], key=weight, reverse=True)
