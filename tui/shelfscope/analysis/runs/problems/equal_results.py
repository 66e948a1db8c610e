"""Finds a loop in which an agent varies a tool's arguments, and keeps getting the same result."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from shelfscope.analysis.runs.arguments import edit_of
from shelfscope.analysis.runs.problems.likeness import (
    calls_by_question,
    gist,
    may_be_equal,
    says_to_wait,
    streaks,
)
from shelfscope.base.jsontext import record_of
from shelfscope.base.text import size
from shelfscope.runs.call_arguments import is_command
from shelfscope.runs.failures import words_of_name
from shelfscope.runs.model import Answerer, Call, CallResult, Detail, Run, answer_text

# A loop has results in so many turns. Calls in one turn were made before any result was seen.
_FEWEST_TURNS = 4
# A result under this many bytes, such as "in stock", may well be right for many arguments.
_SHORT_RESULT = 40
_SEARCHING_TOOL = re.compile(r"\b(search|find|query|grep|glob|retrieve|retriever)\b")
_SEARCHING_KEYS = ("query", "q", "question", "keywords", "pattern")
_ACTING_TOOL = re.compile(
    r"\b(write|edit|save|create|add|insert|append|update|set|put|delete|remove|send|post|upload"
    r"|store|record|log|mark|move|notify|click|type|press|scroll|todo|think|replace|cancel)\b"
)
_NOTHING_FOUND = re.compile(r"(?i)\W*$|\W*(no|nothing|0)\b|.{0,40}\b(not found|no results)")
_ACKNOWLEDGEMENT = re.compile(
    r"(?i)\b(ok|done|success(ful(ly)?)?|completed|saved|written|created|added|updated|deleted"
    r"|sent|recorded|stored|queued|accepted|noted|no output)\b|^\[image"
)


class EqualResults(NamedTuple):
    """Calls of one tool in a row, with differing arguments. The first `answered` had one result.

    Any others are the run's last calls, which got no result.
    """

    calls: list[Call]
    answered: int


def equal_results(run: Run, pause: Callable[[], None]) -> Iterator[EqualResults]:
    """The run's loops of this kind. Writes that are each acknowledged alike are none."""
    if run.answered_by == Answerer.TRIAL:
        return
    for calls in _alike_in_a_row(run):
        if _turn_count(calls) < _FEWEST_TURNS:
            continue
        pause()
        details = run.details(calls)
        gists = list(map(gist, details))
        for same in streaks(gists, operator.eq):
            equal, result = calls[same.start : same.stop], gists[same.start]
            if _turn_count(equal) < _FEWEST_TURNS or _was_waiting(run, equal[-1], result):
                continue
            if _is_fruitless(equal[0], details[same.start : same.stop], result):
                yield EqualResults([*equal, *_left_unanswered(run, equal[-1])], len(equal))


def _was_waiting(run: Run, last: Call, result: str) -> bool:
    """Whether `result` says to wait, and the tool's next call after `last` gave another."""
    if not says_to_wait(result):
        return False
    later = (call for call in _calls_after(run, last) if call.name == last.name)
    following = next(later, None)
    return bool(following and following.answered and gist(run.details([following])[0]) != result)


def _calls_after(run: Run, call: Call) -> Iterator[Call]:
    return (run.calls[index] for index in range(run.index_of(call) + 1, len(run.calls)))


def _turn_count(calls: Sequence[Call]) -> int:
    return len({call.turn for call in calls})


def _alike_in_a_row(run: Run) -> Iterator[list[Call]]:
    """Calls of one tool with results of about one size, and no user's message among them."""
    for events in calls_by_question(run):
        calls = [run.calls[event.at] for event in events]
        for alike in streaks(calls, may_be_equal):
            first = calls[alike.start]
            if first.result in (CallResult.OK, CallResult.FAILED) and first.size:
                yield calls[alike.start : alike.stop]


def _is_fruitless(first: Call, details: Sequence[Detail], result: str) -> bool:
    """Whether calls that all gave `result` were each meant to find out something new."""
    args, answer, error = details[0]
    name = words_of_name(first)
    if all(detail.args == args for detail in details):
        return False
    has_query = any(key in record_of(args) for key in _SEARCHING_KEYS)
    if first.failed:
        # Different files, or different commands, may each fail alike for a reason of their own.
        return error is not None and (has_query or bool(_SEARCHING_TOOL.search(name)))
    if answer is None or edit_of(args) or _ACTING_TOOL.search(name):
        return False
    text = answer_text(answer)[:200]
    if _SEARCHING_TOOL.search(name):
        return True
    if _ACKNOWLEDGEMENT.search(text):
        return False
    if has_query and _NOTHING_FOUND.match(text):
        return True
    return min(first.size, size(result)) >= _SHORT_RESULT and not is_command(args)


def _left_unanswered(run: Run, last: Call) -> list[Call]:
    """The calls after `last`, if they end the run, are of its tool and got no result."""
    rest = _calls_after(run, last)
    is_same_loop = all(call.name == last.name and not call.answered for call in rest)
    return list(_calls_after(run, last)) if is_same_loop else []
