"""What a replay lets vary, what it leaves behind, and what the stand-in makes up."""

import base64
import json
import math
import os
import re
import struct
from pathlib import Path

import pytest

from shelfscope.analysis.replays.masks import mask_for
from shelfscope.base.own_folders import in_state
from shelfscope.base.redaction import HIDDEN
from shelfscope.hosts import registry
from shelfscope.prompts.response import reply
from shelfscope.proxy.matching import Matcher
from shelfscope.runs.recordings.readable import WholeExchange, readable_recording
from tests.proxy.provider import Recorder, post, question
from tests.proxy.test_replay_command import EMBED, NOWHERE, conversation, replayed
from tests.proxy.test_session import turns_in
from tests.runs.recorded import Tape


def anthropic(results):
    blocks = [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in results]
    blocks[-1]["cache_control"] = {"type": "ephemeral"}
    return {"messages": [{"role": "user", "content": blocks}]}


def chat(results):
    return {"messages": [{"role": "tool", "tool_call_id": id, "content": t} for id, t in results]}


def responses(results):
    kind = "function_call_output"
    return {"input": [{"type": kind, "call_id": id, "output": text} for id, text in results]}


def gemini(results):
    parts = [{"functionResponse": {"name": id, "response": {"r": text}}} for id, text in results]
    return {"request": {"contents": [{"role": "user", "parts": parts}]}}


def is_same(old, new, *masks):
    matcher = Matcher([re.compile(mask) for mask in masks])
    matches = matcher.digest("/m", old) == matcher.digest("/m", new)
    assert matches == (not matcher.differences("/m", old, "/m", new))
    return matches


@pytest.mark.parametrize("body", [anthropic, chat, responses, gemini])
def test_parallel_results_match_in_any_order_but_not_swapped(body):
    recorded = body([("a", "wet"), ("b", "dry")])
    assert is_same(recorded, body([("b", "dry"), ("a", "wet")]))
    assert not is_same(recorded, body([("a", "dry"), ("b", "wet")]))


def test_results_with_no_id_for_one_tool_keep_their_order():
    assert not is_same(gemini([("a", "wet"), ("a", "dry")]), gemini([("a", "dry"), ("a", "wet")]))


def test_results_with_masked_ids_follow_their_calls():
    def body(first, second):
        calls = {"role": "assistant", "tool_calls": [{"id": first}, {"id": second}]}
        return {"messages": [calls, *chat([(first, "wet"), (second, "dry")])["messages"]]}

    assert is_same(body("c1", "c2"), body("c9", "c3"), r"c\d")


def test_a_result_does_not_pass_another_message():
    one, two = chat([("a", "wet"), ("b", "dry")])["messages"]
    said = {"role": "user", "content": "Go on."}
    assert not is_same({"messages": [one, said, two]}, {"messages": [two, said, one]})


def test_a_hidden_secret_beside_a_clock_is_not_what_differs():
    secret = "ghp_" + "q7Lw2Zr9Xc4Vb8Nm1Ks5Jd3Hf6Gt0Py2Ua8E"
    old, new = question(f"Use {HIDDEN} at 10:00"), question(f"Use {secret} at 10:05")
    found = Matcher().differences("/m", old, "/m", new)
    assert secret not in str(found) and is_same(old, new, mask_for(found))


@pytest.mark.parametrize("flags", [(), ("--out", "again.jsonl")])
def test_a_replay_leaves_nothing_in_the_state_folder(ws, flags):
    tape = Tape(ws)
    (body,) = conversation(tape, "Hi", "Hello.")
    before = set(Path(in_state()).rglob("*"))
    with Recorder(ws, NOWHERE, "--replay", tape.path, *flags) as recorder:
        post(f"{recorder.anthropic}/v1/messages", body)
    assert recorder.process.returncode == 0 and "1 request answered by the replay" in recorder.err
    assert set(Path(in_state()).rglob("*")) == before and os.devnull not in recorder.err
    if flags:
        assert replayed(ws, "again.jsonl", body)[0] == 0


def test_a_tests_recording_replays(ws):
    tape = Tape(ws)
    bodies = conversation(tape, "Hi", "Hello.", "Weigh it.", "2 kg.")
    stored = [turn.stored for turn in turns_in(tape.path)]
    whole = [
        WholeExchange(each.exchange, each.raw_request(), each.raw_response()) for each in stored
    ]
    ws.write("test_kiln.json", readable_recording("kiln", ".", "pytest", whole))
    assert replayed(ws, "test_kiln.json", *bodies)[0] == 0
    status, said = replayed(ws, "test_kiln.json", bodies[0])
    assert status == 1 and "never sent turn 1" in said


@pytest.mark.parametrize(("agent", "status"), [("claude-cli/2.0", 0), ("python", 1)])
def test_a_host_in_a_script_may_send_unknown_requests(ws, agent, status):
    tape = Tape(ws)
    tape.add(question(), reply("Hello."))
    with Recorder(ws, NOWHERE, "--replay", tape.path) as recorder:
        post(f"{recorder.anthropic}/v1/messages", question())
        post(f"{recorder.anthropic}/v1/events", {}, user_agent=agent)
    assert recorder.process.returncode == status


def test_the_stand_in_makes_up_vectors_and_knows_a_host_in_a_script(ws):
    with Recorder(ws, NOWHERE, "--stand-in") as recorder:

        def answer(url, body, **headers):
            return json.loads(post(url, body, **headers)[2])

        url = f"{recorder.openai}/embeddings"
        plain = answer(url, EMBED | {"input": ["clay", "sand"], "dimensions": 8})["data"]
        packed = answer(url, EMBED | {"dimensions": 8, "encoding_format": "base64"})["data"]
        url = f"{recorder.gemini}/v1beta/models/gemini-embedding-001:batchEmbedContents"
        batch = answer(url, {"requests": [{"content": {"parts": [{"text": "clay"}]}}]})
        side = answer(f"{recorder.anthropic}/v1/messages", question(), user_agent="GeminiCLI/1")
    clay, sand = (each["embedding"] for each in plain)
    assert clay != sand and math.hypot(*clay) == pytest.approx(1, abs=1e-4)
    assert struct.unpack("<8f", base64.b64decode(packed[0]["embedding"])) == pytest.approx(clay)
    assert [len(each["values"]) for each in batch["embeddings"]] == [3072]
    assert side["content"][0]["text"] == registry.host("gemini-cli").side_answer
