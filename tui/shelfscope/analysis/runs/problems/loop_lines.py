"""The verdict's lines for calls that a run made again and again."""

from collections.abc import Iterator

from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.analysis.runs.loops import SHORTEST_LOOP, unchanged_repeats
from shelfscope.base.text import clip
from shelfscope.prompts.prices import total_cost


def verdict_lines(evidence: Evidence) -> Iterator[VerdictLine]:
    """A line for each loop. Its cost is that of the turns that made its repeats."""
    run = evidence.run
    failures = [loop for loop in evidence.failures if len(loop.calls) >= SHORTEST_LOOP]
    for calls, target, advice, _ in (*failures, *unchanged_repeats(run)):
        first, last = max(calls[0].turn, 0), max(calls[-1].turn, 0)
        what = f"{calls[0].name}{f' of {clip(target, 40)}' if target else ''}"
        how = (
            f"failed {len(calls)} times"
            if calls[0].failed
            else f"ran {len(calls)} times, unchanged"
        )
        where = f"turns {first} to {last}" if last > first else f"turn {first}"
        repeats = [n for n in {call.turn for call in calls} - {calls[0].turn} if n >= 0]
        spent = [(evidence.rates[n], run.turns[n].tokens) for n in repeats]
        cost = total_cost(rates and rates.cost(used) for rates, used in spent if any(used))
        amount, index = sum(sum(used) for _, used in spent), run.calls.index(calls[0])
        yield VerdictLine("loop", f"{what} {how}, {where}", first, amount, cost, advice, index)
