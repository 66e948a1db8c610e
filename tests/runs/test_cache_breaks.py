"""The cause of a cache break, on two turns that differ in one way."""

import pytest

from shelfscope.analysis.runs.cache_breaks import cache_breaks
from shelfscope.prompts.request import Block, Request, SentTool
from shelfscope.prompts.response import Tokens
from shelfscope.runs.model import RecordedRequest, Run, Turn


def request(system="Fire pots.", message="Hello.", tool="fire", **more):
    blocks = Block("system", system), Block("user", message)
    return Request(blocks, (SentTool(tool, "", tool),), **more)


def second_turns_break(second, minutes=1, life=None, model="claude-test"):
    turns = tuple(
        Turn(str(n), n, 1 + n * minutes * 60_000, model, Tokens(5, 5, 0, 9000), sent, life)
        for n, sent in enumerate((request(), second))
    )
    run = Run(
        "r",
        "test",
        "",
        list,
        turns=turns,
        requests=lambda turns: [RecordedRequest(turn.request) for turn in turns],
    )
    return cache_breaks(run)[1]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (request(tool="cool", system="Other."), "tools"),
        (request(system="Other.", message="Other."), "system"),
        (request(message="Other."), "messages"),
    ],
)
def test_the_first_change_in_the_prefix_is_the_cause(second, cause):
    found = second_turns_break(second)
    assert (found.cause, found.tokens) == (cause, 9000)


@pytest.mark.parametrize(
    ("minutes", "life", "cause"),
    [(20, 300, "expired"), (20, 3600, "unknown"), (61, 3600, "expired")],
)
def test_a_pause_is_compared_with_the_recorded_lifetime(minutes, life, cause):
    assert second_turns_break(request(), minutes, life).cause == cause
