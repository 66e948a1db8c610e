"""Langfuse's exports, the layouts of a file of traces, and what a span says of its turn."""

import json

import pytest

from tests.helpers import jsonl
from tests.runs.recorded import read
from tests.runs.test_traces import TURNS, events, genai, openinference, openllmetry, span

LAYOUTS = {
    "array": lambda items: json.dumps(items),
    "indented array": lambda items: json.dumps(items, indent=1),
    "an item on each line": lambda items: "[\n" + ",\n".join(map(json.dumps, items)) + "\n]",
    "lines": lambda items: jsonl(*items),
}


def observation(name, second, kind="GENERATION", parent=None, lasts=1, **more):
    start, end = (f"2026-01-05T10:00:{at:02}Z" for at in (second, second + lasts))
    fields = {"id": name, "traceId": "t", "type": kind, "name": name, "parentObservationId": parent}
    return fields | {"startTime": start, "endTime": end} | more


def generation(number, usage=None):
    sent, answer = TURNS[number]
    usage = usage or {"input": 50, "output": 5, "total": 55}
    more = {"model": "gpt-4o", "input": sent, "output": answer, "usageDetails": usage}
    return observation(f"g{number}", 10 * number + 1, parent="all", **more)


OBSERVATIONS = [
    generation(1),
    observation("fire", 5, "TOOL", "all", input={"cone": 6}, output="Lit."),
    generation(0),
    observation("all", 0, lasts=20, input="Fire it.", output="Done."),
]


def from_the_page():
    texts = [o | {key: json.dumps(o[key]) for key in ("input", "output")} for o in OBSERVATIONS]
    bare = [o | {"input": None, "output": None} for o in OBSERVATIONS]
    return json.dumps({"trace": {"id": "t", "observations": bare}, "observations": texts}, indent=2)


EXPORTS = {name: layout(OBSERVATIONS) for name, layout in LAYOUTS.items()} | {
    "page": from_the_page(),
    "trace": json.dumps({"id": "t", "observations": OBSERVATIONS}),
    "list": json.dumps({"data": OBSERVATIONS, "meta": {"page": 1}}, indent=2),
    "sdk": json.dumps(OBSERVATIONS).replace("startTime", "start_time").replace("eId", "e_id"),
}


@pytest.mark.parametrize("shape", EXPORTS)
def test_each_shape_of_a_langfuse_export_gives_the_same_run(ws, cli, shape):
    (run,) = cli("runs", ws.write("export.json", EXPORTS[shape]), "--json").json
    assert (run["turns"], run["calls"], run["unanswered"], run["about"]) == (2, 1, 0, "Fire it.")
    assert (run["tokens"]["input"], run["tokens"]["output"]) == (100, 10)


@pytest.mark.parametrize(
    "usage",
    [
        {"input": 60, "input_cached_tokens": 40, "output": 2, "output_reasoning_tokens": 3},
        {"input": 60, "cache_read_input_tokens": 40, "output": 5, "total": 105},
        {"input": 100, "input_cache_read": 40, "output": 5, "output_reasoning": 3, "total": 105},
    ],
)
def test_langfuse_counts_cached_and_reasoning_tokens_once(ws, usage):
    (run,) = read(ws.write("export.json", json.dumps([generation(0, usage)])))
    assert run.turns[0].tokens == (60, 5, 40, 0)


def test_a_generation_around_one_request_does_not_replace_it(ws):
    (run,) = read(ws.write("export.json", json.dumps(OBSERVATIONS[2:])))
    assert [(turn.tokens.input, turn.duration_ms) for turn in run.turns] == [(50, 1000)]


def test_the_real_langfuse_export_has_one_request(data):
    (run,) = read(data / "runs/langfuse/trace.json")
    (turn,) = run.turns
    assert (turn.tokens, turn.answering_model) == ((91, 101, 1024, 0), "gpt-5-2025-08-07")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_of_otlp_gives_the_same_turns_with_their_lines(ws, layout):
    text = LAYOUTS[layout]([span(f"s{n}", 10 * n + 1, genai(*t)) for n, t in enumerate(TURNS)])
    (run,) = read(ws.write("trace.json", text))
    assert not run.problems and len(run.turns) == 2
    assert '"s1"' in text.split("\n")[run.turns[1].line - 1]


def without_usage(attributes):
    return {k: v for k, v in attributes.items() if "usage" not in k and "token_count" not in k}


@pytest.mark.parametrize("has_content", [True, False])
def test_two_instrumentations_with_no_usage_or_id_describe_one_request(ws, has_content):
    spans = []
    for n, turn in enumerate(TURNS):
        other = without_usage(genai(*turn)) if has_content else {"gen_ai.operation.name": "chat"}
        spans.append(span(f"a{n}", 10 * n + 1, without_usage(openinference(*turn)), scope="a"))
        spans.append(span(f"b{n}", 10 * n + 1, other, scope="b"))
    (run,) = read(ws.write("trace.jsonl", jsonl(*spans)))
    assert len(run.turns) == 2


def test_parallel_requests_with_no_usage_or_id_stay_apart(ws):
    first, second = (without_usage(genai(*turn)) for turn in TURNS)
    twice = [span(f"{scope}{n}", 1, first, scope=scope) for scope in "ab" for n in range(2)]
    (run,) = read(ws.write("trace.jsonl", jsonl(*twice, span("c", 1, second, scope="c"))))
    assert len(run.turns) == 3


def test_a_span_around_two_requests_with_no_ids_is_no_request(ws):
    inner = [span(f"s{n}", 10 * n + 1, genai(*turn), "all") for n, turn in enumerate(TURNS)]
    outer = span("all", 0, {"gen_ai.operation.name": "chat"}, scope="framework", lasts=20)
    (run,) = read(ws.write("trace.jsonl", jsonl(outer, *inner)))
    assert [turn.tokens.input for turn in run.turns] == [50, 50]


CUT = {"role": "assistant", "content": "Do", "finish_reason": "length"}
SETTINGS = {"gen_ai.request.max_tokens": 16, "gen_ai.response.model": "m-2"}
CHOICE = {"event.name": "gen_ai.choice", "finish_reason": "length", "message": {"content": "Do"}}


@pytest.mark.parametrize(
    "attributes",
    [
        genai(*TURNS[0]) | SETTINGS | {"gen_ai.response.finish_reasons": ["length"]},
        genai(TURNS[0][0], CUT) | SETTINGS,
        openllmetry(TURNS[0][0], CUT) | SETTINGS,
        events(*TURNS[0]) | SETTINGS | {"events": [CHOICE]},
        openinference(*TURNS[0])
        | {"llm.invocation_parameters": {"max_completion_tokens": 16}}
        | {"output.value": {"model": "m-2", "choices": [CUT]}},
    ],
)
def test_a_turn_has_its_stop_reason_limit_and_answering_model(ws, attributes):
    (run,) = read(ws.write("trace.jsonl", jsonl(span("s", 1, attributes))))
    (turn,) = run.turns
    assert (turn.stop_reason, turn.max_tokens, turn.answering_model) == ("length", 16, "m-2")


def test_a_tool_span_whose_result_reports_a_failure_has_failed(ws):
    tool = {"openinference.span.kind": "TOOL", "tool.name": "fire"}
    tool["output.value"] = {"success": False, "error": "No gas."}
    (run,) = read(ws.write("t.jsonl", jsonl(span("s", 1, genai(*TURNS[0])), span("f", 5, tool))))
    assert [call.failed for call in run.calls] == [True]


def test_an_export_that_is_cut_short_says_so(ws, cli):
    text = EXPORTS["page"]
    file = ws.write("export.json", text[: text.index("Be brief")])
    assert "get the whole file again" in cli("show", file).err


def test_langfuse_messages_of_the_vercel_sdk_need_no_attributes(ws):
    call = {"type": "tool-call", "toolCallId": "c1", "toolName": "fire", "input": {"cone": 6}}
    result = call | {"type": "tool-result", "output": {"type": "text", "value": "Lit."}}
    first = [{"role": "user", "content": "Fire it."}]
    second = [
        *first,
        {"role": "assistant", "content": [call]},
        {"role": "tool", "content": [result]},
    ]
    listed = [
        observation("a", 1, input=first, output=[call]) | {"name": "ai.streamText.doStream"},
        observation("b", 5, input=second, output="Done.") | {"name": "ai.streamText.doStream"},
    ]
    (run,) = read(ws.write("export.json", json.dumps(listed)))
    assert [(call.name, call.answered) for call in run.calls] == [("fire", True)]


def test_the_tools_that_langchain_appends_to_the_messages_are_tools(ws):
    definition = {"role": "tool", "content": {"type": "function", "function": {"name": "fire"}}}
    listed = [generation(0) | {"input": [*TURNS[0][0], definition]}]
    (run,) = read(ws.write("export.json", json.dumps(listed)))
    assert [tool.name for tool in run.contents.tools(0)] == ["fire"] and not run.problems


def test_spans_with_only_their_times_are_one_request_only_if_those_agree(ws):
    bare = {"gen_ai.operation.name": "chat"}
    spans = [span("a", 1, bare, scope="a", lasts=9), span("b", 8, bare, scope="b", lasts=9)]
    (run,) = read(ws.write("trace.jsonl", jsonl(*spans)))
    assert len(run.turns) == 2


def test_a_request_takes_only_one_span_of_another_instrumentation(ws):
    asked = without_usage(genai(*TURNS[0]))
    spans = [span(name, 1, asked, scope=name[0]) for name in ("a0", "b0", "b1")]
    (run,) = read(ws.write("trace.jsonl", jsonl(*spans)))
    assert len(run.turns) == 2
