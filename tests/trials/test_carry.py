"""What goes to another format, another model, or a server that is only compatible."""

import json

import pytest
from aiohttp import web

from shelfscope.prompts.request_rules import request_findings
from shelfscope.prompts.wire import FORMATS, parse_request
from shelfscope.trials.carry import for_another_model, in_another_format
from shelfscope.trials.endpoint import Endpoint
from tests.helpers import SAMPLE

PDF = {"inlineData": {"mimeType": "application/pdf", "data": "JVBERi0="}}
FROM_GEMINI = {
    "contents": [
        {"role": "user", "parts": [{"text": "Weigh both."}, PDF]},
        {
            "role": "model",
            "parts": [
                {"text": "Hm.", "thought": True},
                {"functionCall": {"name": "weigh", "args": {"a": 1}}, "thoughtSignature": "SIGNED"},
                {"functionCall": {"name": "weigh", "args": {"a": 2}}},
            ],
        },
        {
            "role": "user",
            "parts": [
                {"functionResponse": {"name": "weigh", "response": {"kg": n}}} for n in (1, 2)
            ],
        },
    ],
    "tools": [{"functionDeclarations": [{"name": "weigh", "parameters": {"type": "OBJECT"}}]}],
}


@pytest.mark.parametrize("wire", ["anthropic", "openai", "openai-responses"])
def test_another_format_gets_a_valid_body_and_the_user_a_note(provider, ws, cli, wire):
    seen = provider()
    file = ws.write("log.jsonl", json.dumps({"request": FROM_GEMINI}))
    done = cli("try", "--again", f"{file}@0", "--model", f"{wire}:m", "--samples", 1)
    request, body = seen[0].request, seen[0].body
    calls = [block.call_id for block in request.blocks if block.kind == "tool call"]
    results = {block.call_id: block.text for block in request.blocks if block.role == "tool"}
    assert [results[call] for call in calls] == ['{"kg":1}', '{"kg":2}']
    assert not list(request_findings(request, body, FORMATS[wire], 0))
    assert "SIGNED" not in json.dumps(body) and "Hm." not in json.dumps(body)
    assert request.tools[0].input_schema == {"type": "object"}
    assert "application/pdf" in done.err and "signatures" in done.err


def test_a_call_with_no_result_is_left_out():
    call = {"type": "web_search_call", "id": "ws_1", "action": {}}
    request = parse_request({"input": [{"role": "user", "content": "Hi"}, call]})
    carried, lost = in_another_format(request, Endpoint("anthropic", "m", "", {}))
    assert [block.text for block in carried.blocks] == ["Hi"]
    assert lost == ["a call to web_search that has no result"]


def test_another_model_gets_none_of_the_first_ones_reasoning():
    text = {"type": "text", "text": "Yes."}
    said = {"role": "assistant", "content": [{"type": "thinking", "signature": "s"}, text]}
    body, lost = for_another_model({"messages": [said]}, Endpoint("anthropic", "m", "", {}))
    assert body["messages"][0]["content"] == [text] and lost
    chat = {"messages": [{"content": "a", "reasoning_content": "b"}], "max_completion_tokens": 9}
    body, _ = for_another_model(chat, Endpoint("openai", "mistral-small", "", {}))
    assert body == {"messages": [{"content": "a"}], "max_tokens": 9}


def test_a_compatible_server_gets_its_signature_back_and_no_reasoning(provider, cli):
    extra = {"google": {"thought_signature": "SIGNED"}}
    function = {"name": "describe", "arguments": '{"name": "x"}'}
    call = {"index": 0, "id": "c1", "function": function, "extra_content": extra}
    delta, bodies = {"reasoning_content": "Hm.", "tool_calls": [call]}, []

    async def handler(http):
        bodies.append(await http.json())
        event = json.dumps({"choices": [{"delta": delta, "finish_reason": "tool_calls"}]})
        return web.Response(text=f"data: {event}\n\n", content_type="text/event-stream")

    provider(handler=handler)
    cli("try", "Ship", SAMPLE, "--model", "openai:m", "--samples", 1, "--steps", 2)
    said = bodies[1]["messages"][-2]
    assert said["tool_calls"][0]["extra_content"] == extra and "reasoning_content" not in said


def test_the_responses_api_stores_nothing_and_keeps_arguments_optional(provider, cli):
    seen = provider()
    cli("try", "Ship", SAMPLE, "--model", "openai-responses:m", "--samples", 1)
    assert seen[0].body["store"] is False
    assert {tool["strict"] for tool in seen[0].body["tools"]} == {False}
