"""The verdict's lines for calls that a run made again and again."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.analysis.runs.loops import Loop, advice_on_failure
from shelfscope.analysis.runs.problems.equal_results import EqualResults, equal_results
from shelfscope.analysis.runs.problems.likeness import calls_by_question
from shelfscope.analysis.runs.problems.unchanged_repeats import Repeats, unchanged_repeats
from shelfscope.base.text import clip
from shelfscope.prompts.prices import total_cost
from shelfscope.runs.call_arguments import target_of
from shelfscope.runs.failure_series import SHORTEST_LOOP
from shelfscope.runs.model import Call, Run

_ADVICE_ON_EQUAL_RESULTS = (
    "Make the tool say when it has nothing new, and tell the agent when to give up."
)


class NamedLoop(NamedTuple):
    """A loop of any kind, with what to say about it."""

    calls: Sequence[Call]
    text: str
    advice: str = ""


def named_loops(
    run: Run, failures: Sequence[Loop], pause: Callable[[], None] = lambda: None
) -> list[NamedLoop]:
    """The run's loops, given its `repeated_failures`. No call is in two of them.

    `pause` is called now and then, and may raise to give up.
    """
    found = []
    reported: set[int] = set()
    for loop in _loops_of_each_kind(run, failures, pause):
        if reported.isdisjoint(call.seq for call in loop.calls):
            reported.update(call.seq for call in loop.calls)
            found.append(loop)
    return found


def _loops_of_each_kind(
    run: Run, failures: Sequence[Loop], pause: Callable[[], None]
) -> Iterator[NamedLoop]:
    questions = enumerate(calls_by_question(run) if failures else ())
    question_of = {run.calls[event.at].seq: n for n, events in questions for event in events}
    for loop in failures:
        # One try for each of the user's messages is no loop.
        is_retried = len({question_of.get(call.seq) for call in loop.calls}) < len(loop.calls)
        if len(loop.calls) >= SHORTEST_LOOP and is_retried:
            subject = _subject(loop.calls[0].name, loop.target)
            text = f"{subject} failed {len(loop.calls)} times, {_turns(loop.calls)}"
            yield NamedLoop(loop.calls, text, loop.advice)
    for varied in equal_results(run, pause):
        advice = _ADVICE_ON_EQUAL_RESULTS
        if varied.calls[0].failed:
            [first] = run.details(varied.calls[:1])
            advice = advice_on_failure(run, varied.calls, first.args)
        yield NamedLoop(varied.calls, _equal_results_text(run, varied), advice)
    for repeats in unchanged_repeats(run):
        yield NamedLoop(repeats.calls, _repeats_text(run, repeats))


def _subject(name: str, target: str) -> str:
    return f"{name} of {clip(target, 40)}" if target else name


def _repeats_text(run: Run, repeats: Repeats) -> str:
    *others, last = (_subject(o.name, target_of(o.args, run.workspace)) for o in repeats.round)
    subject = f"{', '.join(others)} and {last} ran in turn" if others else f"{last} ran"
    times = len(repeats.calls) // len(repeats.round)
    return f"{subject} {times} times, unchanged, {_turns(repeats.calls)}"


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


def verdict_line(evidence: Evidence, loop: NamedLoop) -> VerdictLine:
    """A loop's line. Its cost is that of the turns that made its repeats."""
    run, (calls, text, advice) = evidence.run, loop
    repeats = [n for n in {call.turn for call in calls} - {calls[0].turn} if n >= 0]
    spent = [(evidence.rates[n], run.turns[n].tokens) for n in repeats]
    cost = total_cost(rates and rates.cost(used) for rates, used in spent if any(used))
    tokens = sum(sum(used) for _, used in spent)
    first_turn = max(calls[0].turn, 0)
    return VerdictLine("loop", text, first_turn, tokens, cost, advice, run.index_of(calls[0]))
