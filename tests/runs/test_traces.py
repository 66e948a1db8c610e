"""One two-turn run, in each convention for traces."""

import json
import re

import pytest

from tests.helpers import jsonl

CALL = {"id": "c1", "type": "function", "function": {"name": "fire", "arguments": '{"cone": 6}'}}
FIRST = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Fire it."}]
CALLS = {"role": "assistant", "tool_calls": [CALL]}
SECOND = [*FIRST, CALLS, {"role": "tool", "tool_call_id": "c1", "content": "Lit."}]
TURNS = [(FIRST, CALLS), (SECOND, {"role": "assistant", "content": "Done."})]


def span(name, second, attributes, parent=None, trace="t", scope="s", lasts=1):
    pairs = [
        {"key": key, "value": {"stringValue": v if isinstance(v, str) else json.dumps(v)}}
        for key, v in attributes.items()
    ]
    times = {"startTimeUnixNano": second * 10**9, "endTimeUnixNano": (second + lasts) * 10**9}
    raw = {"traceId": trace, "spanId": name, "parentSpanId": parent, "attributes": pairs, **times}
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": [raw]}]}]}


def flat(prefix, messages, inner, call_keys):
    found = {}
    for n, message in enumerate(messages):
        for key, value in message.items():
            at = f"{prefix}.{n}.{inner}{key}"
            values = ("c1", "fire", '{"cone": 6}')
            calls = {f"{at}.0.{k}": v for k, v in zip(call_keys, values, strict=True)}
            found |= calls if key == "tool_calls" else {at: value}
    return found


def genai(sent, answer):
    usage = {"gen_ai.usage.input_tokens": 50, "gen_ai.usage.output_tokens": 5}
    messages = {"gen_ai.input.messages": sent, "gen_ai.output.messages": [answer]}
    return {"gen_ai.operation.name": "chat", **usage, **messages}


def openinference(sent, answer):
    keys = ("tool_call.id", "tool_call.function.name", "tool_call.function.arguments")
    return {
        "openinference.span.kind": "LLM",
        "llm.token_count.prompt": 50,
        "llm.token_count.completion": 5,
        **flat("llm.input_messages", sent, "message.", keys),
        **flat("llm.output_messages", [answer], "message.", keys),
    }


def openllmetry(sent, answer):
    return {
        "llm.request.type": "chat",
        "gen_ai.usage.prompt_tokens": 50,
        "gen_ai.usage.completion_tokens": 5,
        **flat("gen_ai.prompt", sent, "", ("id", "name", "arguments")),
        **flat("gen_ai.completion", [answer], "", ("id", "name", "arguments")),
    }


def logfire(sent, answer):
    usage = {"prompt_tokens": 50, "completion_tokens": 5}
    return {
        "request_data": {"messages": sent},
        "response_data": {"message": answer, "usage": usage},
    }


def events(sent, answer):
    listed = [m | {"event.name": f"gen_ai.{m['role']}.message", "id": "c1"} for m in sent]
    listed.append({"event.name": "gen_ai.choice", "message": answer})
    usage = {"gen_ai.usage.input_tokens": 50, "gen_ai.usage.output_tokens": 5}
    return {"gen_ai.request.model": "m", "events": listed, **usage}


@pytest.mark.parametrize("has_root", [True, False])
@pytest.mark.parametrize("convention", [genai, openinference, openllmetry, logfire, events])
def test_each_request_and_call_counts_once(ws, cli, convention, has_root):
    spans = []
    for n, turn in enumerate(TURNS):
        trace = "t" if has_root else f"t{n}"
        spans.append(span(f"s{n}", 10 * n + 1, convention(*turn), trace=trace))
        by_sdk = {"gen_ai.operation.name": "chat", "gen_ai.response.id": "r"}
        spans.append(span(f"sdk{n}", 10 * n + 1, by_sdk, f"s{n}", trace, "sdk"))
    if has_root:
        spans.append(span("tool", 5, {"openinference.span.kind": "TOOL", "tool.name": "fire"}))
    file = ws.write("trace.jsonl", jsonl(*spans))
    (run,) = cli("runs", file, "--json").json
    assert (run["turns"], run["calls"], run["unanswered"], run["about"]) == (2, 1, 0, "Fire it.")
    assert (run["tokens"]["input"], run["tokens"]["output"]) == (100, 10)
    texts = [part["text"] for part in cli("show", file, "--turn", 1, "--json").json["parts"]]
    assert texts == ["Be brief.", "Fire it.", 'fire {"cone": 6}', "Lit."]


def test_parallel_requests_with_ids_of_their_own_are_not_merged(ws, cli):
    spans = [span(n, 1, genai(*TURNS[0]) | {"gen_ai.response.id": n}, scope=n) for n in "ab"]
    assert cli("runs", ws.write("trace.jsonl", jsonl(*spans)), "--json").json[0]["turns"] == 2


def test_spans_that_are_not_understood_are_counted(ws, cli):
    file = ws.write("trace.jsonl", jsonl(*(span(n, 1, {"kiln.cone": 6}) for n in "abc")))
    said = cli("runs", file).err
    assert "3 spans of 3" in said and "gen_ai.operation.name" in said and "No runs" not in said


def test_the_real_traces_agree_with_what_their_model_was_sent(data, cli):
    for file in sorted(data.glob("runs/traces/*/otlp.jsonl")):
        truth = re.findall(r"total=(\d+) cache_read=(\d+)", file.with_name("truth.txt").read_text())
        turns = cli("show", file, "--json").json["turns"]
        sent = [sum(turn["tokens"].values()) - turn["tokens"]["output"] for turn in turns]
        assert sent == pytest.approx([int(total) for total, _ in truth], abs=3), file
        assert sum(len(turn["calls"]) for turn in turns) == 4
    for file in data.glob("runs/traces/openai-otel-events/*"):
        (run,) = cli("runs", file, "--json").json
        assert (run["turns"], run["calls"], run["about"]) == (2, 1, "Weather in Paris?")


def test_a_reused_response_id_is_two_turns_and_input_may_leave_out_the_cache(ws, cli):
    more = {"gen_ai.response.id": "same", "gen_ai.usage.cache_read.input_tokens": 900}
    spans = [span(str(n), 10 * n + 1, genai(*turn) | more) for n, turn in enumerate(TURNS)]
    (run,) = cli("runs", ws.write("t.jsonl", jsonl(*spans)), "--json").json
    assert (run["turns"], run["tokens"]["input"], run["tokens"]["cache_read"]) == (2, 100, 1800)
