"""The verdict's lines for calls that a run made again and again."""

from collections.abc import Iterator, Sequence

from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.analysis.runs.loops import Loop, advice_on_failure, unchanged_repeats
from shelfscope.analysis.runs.problems.equal_results import EqualResults, equal_results
from shelfscope.base.text import clip
from shelfscope.prompts.prices import total_cost
from shelfscope.runs.failure_series import SHORTEST_LOOP
from shelfscope.runs.model import Call, Run

_ADVICE_ON_EQUAL_RESULTS = (
    "Make the tool say when it has nothing new, and tell the agent when to give up."
)


def verdict_lines(evidence: Evidence) -> Iterator[VerdictLine]:
    """A line for each loop. Its cost is that of the turns that made its repeats."""
    run = evidence.run
    # No call is in two lines.
    reported: set[int] = set()
    for loop in evidence.failures:
        if len(loop.calls) >= SHORTEST_LOOP:
            reported.update(call.seq for call in loop.calls)
            text = f"{_subject(loop)} failed {len(loop.calls)} times, {_turns(loop.calls)}"
            yield _line(evidence, loop.calls, text, loop.advice)
    for varied in equal_results(run):
        if reported.isdisjoint(call.seq for call in varied.calls):
            reported.update(call.seq for call in varied.calls)
            advice = _ADVICE_ON_EQUAL_RESULTS
            if varied.calls[0].failed:
                [first] = run.details(varied.calls[:1])
                advice = advice_on_failure(run, varied.calls, first.args)
            yield _line(evidence, varied.calls, _equal_results_text(run, varied), advice)
    for loop in unchanged_repeats(run):
        if loop.calls[0].seq not in reported:
            text = f"{_subject(loop)} ran {len(loop.calls)} times, unchanged, {_turns(loop.calls)}"
            yield _line(evidence, loop.calls, text, loop.advice)


def _subject(loop: Loop) -> str:
    name = loop.calls[0].name
    return f"{name} of {clip(loop.target, 40)}" if loop.target else name


def _turns(calls: Sequence[Call]) -> str:
    first = max(calls[0].turn, 0)
    last = max(calls[-1].turn, 0)
    return f"turns {first} to {last}" if last > first else f"turn {first}"


def _equal_results_text(run: Run, loop: EqualResults) -> str:
    last = loop.calls[-1]
    outcome = "failed with" if loop.calls[0].failed else "gave"
    text = (
        f"{last.name} was called {len(loop.calls)} times in a row with other arguments, "
        f"and {outcome} the same result {loop.answered} times, {_turns(loop.calls)}"
    )
    if last.turn == len(run.turns) - 1 and not last.answered:
        text += "; the run ended with no answer"
    return text


def _line(evidence: Evidence, calls: Sequence[Call], text: str, advice: str) -> VerdictLine:
    run = evidence.run
    repeats = [n for n in {call.turn for call in calls} - {calls[0].turn} if n >= 0]
    spent = [(evidence.rates[n], run.turns[n].tokens) for n in repeats]
    cost = total_cost(rates and rates.cost(used) for rates, used in spent if any(used))
    tokens = sum(sum(used) for _, used in spent)
    first_turn = max(calls[0].turn, 0)
    return VerdictLine("loop", text, first_turn, tokens, cost, advice, run.calls.index(calls[0]))
