"""The few lines that say what a run's money went on, and what went wrong in it."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from shelfscope.analysis.runs.cache_breaks import BreakCause
from shelfscope.analysis.runs.diagnoses import provider_errors
from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.analysis.runs.problems import failed_calls, history, loop_lines, never_cached, stops
from shelfscope.analysis.runs.spending import prompt_lines
from shelfscope.analysis.runs.spending.conversation_lines import (
    carried_lines,
    growth_lines,
    output_lines,
)
from shelfscope.analysis.runs.spending.own_files import OwnShare
from shelfscope.analysis.runs.spending.split import TurnSplit
from shelfscope.base.text import clip
from shelfscope.prompts.prices import total_cost
from shelfscope.runs.model import Run

_USUAL_LINES = 5
# However much went wrong, so many lines are left for the money.
_FEWEST_MONEY_LINES = 2
# How many lines of each kind of problem get a place, whatever they cost.
_PLACES = {"stop": 3, "history": 2, "error": 1, "loop": 1, "never-cached": 1}
# These kinds come before the money, in this order.
_FIRST_KINDS = ("stop", "history", "error", "loop")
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


def _cache_breaks(evidence: Evidence) -> Iterator[VerdictLine]:
    by_cause = defaultdict(list)
    for turn, broken in evidence.breaks.items():
        by_cause[broken.cause].append(turn)
    for cause, turns in by_cause.items():
        first = evidence.breaks[turns[0]]
        where = f"{len(turns)} times, from turn" if len(turns) > 1 else "at turn"
        text = f"The cache broke {where} {turns[0]}: {_WHAT_HAPPENED[cause]}"
        text += f" ({first.source})" if first.source else ""
        lost = sum(evidence.breaks[n].tokens for n in turns)
        advice = "" if cause is BreakCause.UNKNOWN else first.fix
        cost = total_cost(map(evidence.cost_of_break, turns))
        yield VerdictLine("cache-break", text, turns[0], lost, cost, advice)


def _errors(run: Run) -> Iterator[VerdictLine]:
    """One line for all of them, with the last one's message, which may have ended the run."""
    errors = provider_errors(run)
    for event, message in errors[-1:]:
        turn, lead = max(event.turn, 0), "A request failed"
        if len(errors) > 1:
            lead = f"{len(errors)} requests failed, the last"
        text = f"{lead} at turn {turn}: {clip(' '.join(message.split()), 160)}"
        yield VerdictLine("error", text, turn, 0, None)


def _weight(line: VerdictLine) -> tuple[float, int]:
    return line.cost or 0, line.tokens


def _place(line: VerdictLine) -> int:
    return _FIRST_KINDS.index(line.kind) if line.kind in _FIRST_KINDS else len(_FIRST_KINDS)


def verdict(
    evidence: Evidence,
    splits: Sequence[TurnSplit],
    own_files: Sequence[OwnShare],
    sub_agents: Sequence[VerdictLine],
    pause: Callable[[], None],
) -> list[VerdictLine]:
    """The lines: first what went wrong, and then what the money went on, costliest first."""
    carried = list(carried_lines(evidence))
    loops = loop_lines.named_loops(evidence.run, evidence.failures, pause)
    kinds = (
        stops.verdict_lines(evidence),
        history.verdict_lines(evidence),
        _errors(evidence.run),
        failed_calls.verdict_lines(evidence.run, loops),
        [loop_lines.verdict_line(evidence, loop) for loop in loops],
        never_cached.verdict_lines(evidence),
        _cache_breaks(evidence),
        carried,
        growth_lines(evidence, splits, carried),
        output_lines(evidence, splits),
        sub_agents,
        prompt_lines.verdict_lines(evidence, own_files),
    )
    problems: list[VerdictLine] = []
    others: list[VerdictLine] = []
    for lines in kinds:
        pause()
        ranked = sorted(lines, key=_weight, reverse=True)
        places = _PLACES.get(ranked[0].kind, 0) if ranked else 0
        problems += ranked[:places]
        others += ranked[places:]
    room = max(_USUAL_LINES - len(problems), _FEWEST_MONEY_LINES)
    chosen = heapq.nlargest(room, others, key=_weight)
    if any(line.kind == "growth" for line in chosen):
        # Growth takes in the large results that got no line of their own.
        shown = [line for line in chosen if line.kind == "carried"]
        chosen = [line for line in chosen if line.kind != "growth"]
        chosen += growth_lines(evidence, splits, shown)
    return sorted(sorted([*problems, *chosen], key=_weight, reverse=True), key=_place)
