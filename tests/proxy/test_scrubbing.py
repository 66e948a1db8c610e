"""What a recording keeps of secrets, and that a scrubbed one still replays."""

import asyncio
import json
import threading

import pytest

from shelfscope.base.errors import AxError
from shelfscope.base.own_folders import in_state
from shelfscope.base.redaction import HIDDEN, Scrubber
from shelfscope.prompts.wire import format_of, read_response
from shelfscope.proxy.finished import exchange_of
from shelfscope.proxy.flow import Flow, HttpRequest, HttpResponse
from shelfscope.proxy.matching import Matcher
from shelfscope.proxy.upstreams import Destination
from shelfscope.runs.library import RunLibrary
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.scrubbing import BodyScrubber
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.trials.on_host.scrub_results import ScrubResults

KEY = "sk-ant-api03-" + "q7Zk2Lm9Xw4Rt8Vb1Nc6Hy3Jd5Fg0Ps"
OWN = "gw7Hq2Lm9Xw4Rt8Vb1"
PATH = "/v1/chat/completions"


def asking(*texts):
    return {"model": "m", "messages": [{"role": "user", "content": text} for text in texts]}


def stream(text, event=lambda part: {"choices": [{"index": 0, "delta": {"content": part}}]}):
    events = (event(text[n : n + 3]) for n in range(0, len(text), 3))
    return "".join(f"data: {json.dumps(each)}\n\n" for each in events).encode()


def flow_of(body, answer="Done.", key=OWN, address="http://x.test/v1"):
    request = HttpRequest(
        "POST", PATH, (("Authorization", f"Bearer {key}"),), json.dumps(body).encode()
    )
    flow = Flow(request, Destination(address, "http://x.test/v1"))
    headers = (("content-type", "text/event-stream"),)
    flow.answer(HttpResponse(200, headers, bytearray(stream(answer))), Answerer.PROVIDER)
    return flow


def add(writer, flow):
    exchange, response = exchange_of(flow)
    writer.add(exchange, flow.request.content, response)


def recorded(ws, flow, name="out.jsonl", **options):
    """The request and the answer that a recording of the flow holds, and the writer."""
    with RecordingWriter(str(ws), "a.py", Answerer.PROVIDER, name and ws / name, **options) as out:
        add(out, flow)
    (run,) = RunLibrary().open_files([out.path])
    stored = run.exchange_at(run.turns[0])
    body = json.loads(stored.raw_request())
    answer = read_response(format_of(body, PATH), stored.raw_response(), 200)
    return body, "".join(block.text for block in answer.blocks), out


def test_only_a_file_outside_the_state_folder_is_scrubbed(ws):
    flow = flow_of(asking(f"Use {KEY}"), f"I use {KEY} now.")
    body, answer, writer = recorded(ws, flow)
    assert (body, answer, writer.hidden) == (asking(f"Use {HIDDEN}"), f"I use {HIDDEN} now.", 1)
    assert KEY in recorded(ws, flow, None)[1]
    assert KEY in recorded(ws, flow, in_state("named.jsonl"))[1]
    assert KEY in recorded(ws, flow, "whole.jsonl", is_redacted=False)[1]


@pytest.mark.parametrize("name", [None, "out.jsonl"])
def test_the_requests_own_credentials_are_never_stored(ws, name):
    flow = flow_of(
        asking(f"{OWN} or pa$s9word"), f"Is {OWN}?", address="http://a:pa%24s9word@x.test"
    )
    body, answer, writer = recorded(ws, flow, name, is_redacted=False)
    assert (body, answer) == (asking(f"{HIDDEN} or {HIDDEN}"), f"Is {HIDDEN}?")
    with open(writer.path, encoding="utf-8") as file:
        assert OWN not in file.read()


@pytest.mark.parametrize("key", ["test", "ollama", "not-needed", "placeholder"])
def test_a_placeholder_key_stays_in_prose(ws, key):
    assert recorded(ws, flow_of(asking(f"A {key} here"), key=key))[0] == asking(f"A {key} here")


@pytest.mark.parametrize(
    "event",
    [
        lambda part: {"index": 1, "delta": {"type": "input_json_delta", "partial_json": part}},
        lambda part: {"type": "response.function_call_arguments.delta", "delta": part},
        lambda part: {"choices": [{"delta": {"tool_calls": [{"function": {"arguments": part}}]}}]},
        lambda part: {"candidates": [{"content": {"parts": [{"text": part}]}}]},
    ],
)
def test_arguments_that_a_stream_splits_are_scrubbed_and_stay_json(event):
    def last(value):
        while not isinstance(value, str):
            value = [*(value.values() if isinstance(value, dict) else value)][-1]
        return value

    body = BodyScrubber(Scrubber()).response(stream('{"password": "x\\"b c", "n": 1}', event))
    parts = [last(json.loads(line[6:])) for line in body.decode().split("\n") if line]
    assert json.loads("".join(parts)) == {"password": HIDDEN, "n": 1}


def test_a_scrubbed_request_matches_the_live_one_but_not_a_changed_one(ws):
    (ws / "shelfscope.toml").write_text("[redact]\npatterns = ['\\d+ Elm Street']\n")
    texts = [f"Send {KEY} to 12 Elm Street", f"The file says {OWN} only", "DB_PASS=horsebattery"]
    body = recorded(ws, flow_of(asking(*texts)))[0]
    assert json.dumps(body, ensure_ascii=False).count(HIDDEN) == 4
    matcher = Matcher(workspace=str(ws))
    digest = matcher.digest(PATH, body)
    assert matcher.digest(PATH, asking(*texts)) == digest
    assert matcher.digest(PATH, asking(f"Send {HIDDEN} to 12 Elm Street", *texts[1:])) == digest
    for changed in ("The file says nothing only", f"The file says {OWN} and more only"):
        assert matcher.digest(PATH, asking(texts[0], changed, texts[2])) != digest


def test_in_a_recording_that_was_not_scrubbed_a_changed_secret_differs():
    matcher = Matcher()
    assert matcher.digest(PATH, asking(KEY)) != matcher.digest(PATH, asking(KEY + "x"))


def test_a_bad_pattern_is_an_error_with_its_line_and_no_file_is_made(ws):
    (ws / "shelfscope.toml").write_text("[redact]\npatterns = [\n  'ok',\n  '(open',\n]\n")
    with pytest.raises(AxError, match=r"shelfscope\.toml:4: pattern 2"):
        recorded(ws, flow_of(asking("Hi")))
    assert not (ws / "out.jsonl").exists()


def test_a_repeated_message_is_searched_once_and_off_the_event_loop(ws, monkeypatch):
    long, threads, search = "Some words. " * 2000, [], Scrubber._search

    def counted(self, text, key):
        threads.extend([threading.current_thread()] if text == long else [])
        return search(self, text, key)

    async def converse(writer):
        for turns in range(5):
            add(writer, flow_of(asking(long, *["More."] * turns)))

    monkeypatch.setattr(Scrubber, "_search", counted)
    with RecordingWriter(str(ws), "a.py", Answerer.PROVIDER, ws / "out.jsonl") as writer:
        asyncio.run(converse(writer))
    assert writer.written == 5
    assert len(threads) == 1 and threads[0] is not threading.current_thread()


@pytest.mark.parametrize(
    "result",
    [
        lambda text: {"type": "tool_result", "content": [{"type": "text", "text": text}]},
        lambda text: {"role": "tool", "content": text},
        lambda text: {"type": "function_call_output", "output": text},
        lambda text: {"functionResponse": {"response": {"output": text}}},
    ],
)
def test_a_host_under_trial_sends_no_secret_that_it_read(ws, result):
    flow = flow_of({"system": "DB_PASS=mine", "messages": [result("1\tDB_PASS=horsebattery")]})
    asyncio.run(ScrubResults(str(ws)).request(flow))
    assert flow.request.json == {
        "system": "DB_PASS=mine",
        "messages": [result(f"1\tDB_PASS={HIDDEN}")],
    }
