"""The cause of a cache break, on two turns that differ in one way."""

import pytest

from shelfscope.analysis.runs.cache_breaks import cache_breaks
from shelfscope.prompts.request import Block, Request, SentTool
from shelfscope.prompts.response import Tokens
from shelfscope.runs.model import RecordedRequest, Run, Turn
from tests.helpers import jsonl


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


def reply(n, minute, read=0, written=9000, lifetime="5m", **more):
    usage = {"input_tokens": 5, "output_tokens": 5, "cache_read_input_tokens": read}
    usage["cache_creation_input_tokens"] = written
    usage["cache_creation"] = {f"ephemeral_{lifetime}_input_tokens": written}
    message = {"id": f"m{n}", "model": "claude-test", "content": "Done.", "usage": usage}
    when = f"2026-01-05T10:{minute:02}:00Z"
    return {"type": "assistant", "sessionId": "s", "timestamp": when, "message": message, **more}


@pytest.mark.parametrize(("lifetime", "cause"), [("5m", "expired"), ("1h", "unknown")])
def test_a_transcript_records_the_lifetime(ws, cli, lifetime, cause):
    file = ws.write("run.jsonl", jsonl(*(reply(n, n * 20, lifetime=lifetime) for n in (0, 1))))
    assert cli("show", file, "--json").json["turns"][1]["cache_break"]["cause"] == cause
