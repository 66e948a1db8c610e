"""The cause of a cache break, on two turns that differ in one way."""

import pytest

from shelfscope.analysis.runs.cache_breaks import cache_breaks
from shelfscope.prompts.request import Block, Request, SentTool
from shelfscope.prompts.response import Tokens
from shelfscope.runs.model import RecordedRequest, Run, RunContents, Turn
from tests.helpers import jsonl


def request(system="Fire pots.", message="Hello.", tool="fire", **more):
    blocks = Block("system", system), Block("user", message)
    return Request(blocks, (SentTool(tool, "", tool),), **more)


class Sent(RunContents):
    def __init__(self, *requests):
        self.sent = requests

    def request(self, number):
        return RecordedRequest(self.sent[number])


def second_turns_break(second, minutes=1, life=None, model="claude-test"):
    turns = tuple(
        Turn(str(n), n, 1 + n * minutes * 60_000, model, Tokens(5, 5, 0, 9000), n, life)
        for n in range(2)
    )
    run = Run("r", "test", "", Sent(request(), second), turns=turns)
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


def test_a_changed_setting_is_named():
    found = second_turns_break(request(settings={"thinking": {"type": "adaptive"}}))
    assert (found.cause, "`thinking`" in found.detail) == ("settings", True)


@pytest.mark.parametrize(
    ("model", "minutes", "cause"),
    [("gpt-4o", 8, "expired"), ("gpt-5.6", 8, "unknown"), ("gemini-3-pro", 90, "unknown")],
)
def test_an_unrecorded_lifetime_is_never_said_to_hold(model, minutes, cause):
    found = second_turns_break(request(), minutes, None, model)
    assert (found.cause, "not expired" in found.detail) == (cause, False)


def calls(*names):
    blocks = [{"type": "tool_use", "id": f"t{n}", "name": name} for n, name in enumerate(names)]
    return {"type": "assistant", "message": reply(0, 0)["message"] | {"content": blocks}}


RESUMED = {"type": "hook_success", "hookName": "SessionStart:resume"}


@pytest.mark.parametrize(
    ("between", "cause"),
    [
        ({"type": "system", "subtype": "microcompact_boundary"}, "compaction"),
        ({"type": "attachment", "attachment": RESUMED}, "resume"),
        ({"type": "system", "version": "2.1.2"}, "resume"),
        (
            {"type": "user", "message": {"content": "<command-name>/effort</command-name>"}},
            "settings",
        ),
        (calls("ToolSearch"), "tools"),
        (calls(*["Read"] * 11), "messages"),
        (calls("Read"), "unknown"),
    ],
)
def test_what_happened_between_two_turns_is_the_cause(ws, cli, between, cause):
    file = ws.write("run.jsonl", jsonl(reply(0, 0, version="2.1.1"), between, reply(1, 1)))
    assert cli("show", file, "--json").json["turns"][-1]["cache_break"]["cause"] == cause


def test_breaks_with_one_cause_are_one_finding(ws, cli):
    file = ws.write("run.jsonl", jsonl(*(reply(n, n * 10) for n in range(4))))
    (finding,) = cli("show", file, "--json").json["findings"]
    assert finding["message"].startswith("3 turns (1, 2, 3) paid again for 27,000")


def test_a_compaction_that_splits_a_call_from_its_result_and_has_a_small_summary(ws, cli):
    summary = {"type": "user", "isCompactSummary": True, "message": {"content": "Fired."}}
    result = {
        "type": "user",
        "message": {"content": [{"type": "tool_result", "tool_use_id": "t0"}]},
    }
    compaction = {"type": "system", "subtype": "compact_boundary", "sessionId": "s"}
    file = ws.write("run.jsonl", jsonl(calls("Read"), compaction, summary, result, reply(1, 1)))
    split, cost = cli("show", file, "--json").json["findings"]
    assert (split["code"], split["line"], "(line 1)" in split["message"]) == (
        "orphan-result",
        4,
        True,
    )
    assert "standing text" in cost["message"] and "Trim skills" in cost["fix"]
