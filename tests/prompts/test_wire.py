import base64
import json
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfscope.prompts.request import Block, BlockKind, Request, SentTool
from shelfscope.prompts.response import ProviderError, Response, Tokens, reply
from shelfscope.prompts.wire import FORMATS, format_of, parse_request, read_response, write_response
from shelfscope.prompts.wire.content import ContentReader

each_format = pytest.mark.parametrize("wire", FORMATS.values(), ids=FORMATS)


def png(width, height):
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)
    return base64.b64encode(header + bytes(300_000)).decode()


PNG = png(750, 400)
URL = f"data:image/png;base64,{PNG}"
SOURCE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
INLINE = {"inlineData": {"mimeType": "image/png", "data": PNG}}
INPUT = {"type": "input_image", "image_url": URL}
MCP = {"type": "image", "mimeType": "image/png", "data": PNG}


def user(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


def at(body, pointer):
    for step in pointer.split("/")[1:]:
        body = body[int(step) if isinstance(body, list) else step]
    return body


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events).encode()


@pytest.mark.parametrize(
    "body",
    [
        user(SOURCE),
        user({"type": "tool_result", "tool_use_id": "a", "content": [SOURCE]}),
        user({"type": "image_url", "image_url": {"url": URL}}),
        user({"type": "blob", "modality": "image", "mime_type": "image/png", "content": PNG}),
        user({"type": "tool_call_response", "id": "a", "response": {"content": [MCP]}}),
        user({"type": "newer", "inside": [SOURCE]}),
        {"input": [{"role": "user", "content": [INPUT]}]},
        {"input": [{"type": "function_call_output", "call_id": "a", "output": [INPUT]}]},
        {"input": [{"type": "computer_call_output", "output": INPUT}]},
        {"input": [{"type": "image_generation_call", "result": PNG}]},
        {"contents": [{"parts": [INLINE]}]},
        {"request": {"contents": [{"parts": [{"functionResponse": {"parts": [INLINE]}}]}]}},
    ],
)
def test_an_image_is_estimated_from_its_size_wherever_it_is(body):
    blocks = parse_request(body).blocks
    (image,) = [block for block in blocks if block.kind is BlockKind.IMAGE]
    assert (image.media_tokens, image.data) == (401, PNG)
    assert PNG in json.dumps(at(body, image.pointer))
    assert sum(len(block.text) for block in blocks) < 200


@pytest.mark.parametrize(
    ("data", "media_type", "kind", "tokens"),
    [
        (png(9000, 9000), "image/png", "image", 1600),
        ("damaged!" * 999, "image/png", "image", 1000),
        ("JVBE" * 999, "application/pdf", "unknown", 1000),
    ],
    ids=["huge", "damaged", "pdf"],
)
def test_other_media_is_not_text_either(data, media_type, kind, tokens):
    part = {"inlineData": {"mimeType": media_type, "data": data}}
    (block,) = parse_request({"contents": [{"parts": [part]}]}).blocks
    assert (block.kind, block.media_tokens, len(block.text) < 50) == (kind, tokens, True)


def test_blocks_keep_their_place_their_call_and_their_cache_mark():
    mark = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "sig"}
    call = {"type": "tool_use", "id": "a", "name": "fire", "input": {"cone": 6}}
    result = {"type": "tool_result", "tool_use_id": "a", "is_error": True, **mark}
    request = parse_request(
        {
            "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "x"}}],
            "tools": [{"name": "fire", **mark}],
            "messages": [
                {"role": "assistant", "content": [thought, call]},
                {"role": "user", "content": [result, {"type": "new"}]},
            ],
            "thinking": {"type": "adaptive"},
            "temperature": 1,
        }
    )
    assert [(*b[:5], b.call_id, b.cache_mark) for b in request.blocks] == [
        ("system", "Be brief.", "text", "/system/0", None, "", "5m"),
        ("assistant", "Hm.", "reasoning", "/messages/0/content/0", 0, "", ""),
        ("assistant", 'fire {"cone":6}', "tool call", "/messages/0/content/1", 0, "a", ""),
        ("tool", "", "tool result", "/messages/1/content/0", 1, "a", "1h"),
        ("user", '{"type":"new"}', "unknown", "/messages/1/content/1", 1, "", ""),
    ]
    assert request.blocks[3].is_error and request.settings == {"thinking": {"type": "adaptive"}}
    assert [(t.text, t.cache_mark) for t in request.tools] == [('{"name":"fire"}', "1h")]


def test_reasoning_items_stay_in_a_responses_request():
    item = {"type": "reasoning", "content": None, "encrypted_content": "secret"}
    summaries = ([{"type": "summary_text", "text": "Plan."}], [])
    body = {"input": [item | {"summary": s} for s in summaries], "previous_response_id": "r1"}
    request = parse_request(body)
    assert [block.content for block in request.blocks] == [
        ("assistant", "reasoning", "Plan.", "secret"),
        ("assistant", "reasoning", "[hidden reasoning]", "secret"),
    ]
    assert request.previous_response_id == "r1"


@each_format
def test_an_encoded_request_is_recognised_and_parses_to_the_same_conversation(wire):
    blocks = (
        Block("system", "Be brief."),
        Block("user", "Fire it."),
        parse_request(user(SOURCE)).blocks[0],
        Block("assistant", "Hm.", BlockKind.REASONING),
        Block("assistant", 'fire {"cone":6}', BlockKind.TOOL_CALL, call_id="a", tool="fire"),
        Block("assistant", "vent {}", BlockKind.TOOL_CALL, call_id="b", tool="vent"),
        Block("tool", '{"ok":1}', BlockKind.TOOL_RESULT, call_id="a"),
        Block("tool", '{"ok":2}', BlockKind.TOOL_RESULT, call_id="b"),
    )
    tools = (SentTool("fire", "Fires.", "", {"type": "object"}), SentTool("web_search", "", ""))
    path, body = wire.encode_request(Request(blocks, tools, "m", is_streamed=True, max_tokens=9))
    path = path.partition("?")[0]
    assert format_of(body) is format_of({}, path) is wire
    parsed = parse_request(body, path)
    assert [(b.content, b.call_id) for b in parsed.blocks] == [
        (b.content, b.call_id) for b in blocks
    ]
    assert [(t.name, t.input_schema) for t in parsed.tools] == [("fire", {"type": "object"})]
    assert (parsed.model, parsed.is_streamed, parsed.max_tokens) == ("m", True, 9)


@each_format
@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_response_survives_encoding(wire, is_streamed):
    said = reply("Oui, ça\u2028va.", [("fire", {"cone": 6}), ("vent", {})], Tokens(5, 7, 900))
    blocks = (Block("assistant", "Hm.", BlockKind.REASONING), *said.blocks)
    sent = said._replace(blocks=blocks, model="m", id="r1")
    got = read_response(wire, write_response(wire, sent, is_streamed)[1])
    assert (got.text, got.tokens, got.model, got.id, got.error) == (
        *(sent.text, sent.tokens),
        *("m", "r1", None),
    )
    assert got.stop_reason and got.blocks[0].content == blocks[0].content
    calls = [(call.tool, json.loads(call.arguments)) for call in got.calls]
    assert calls == [("fire", {"cone": 6}), ("vent", {})]


@each_format
def test_errors_are_decoded(wire):
    error = ProviderError(429, "rate_limit", "Slow down.")
    data = write_response(wire, Response(error=error), True)[1]
    assert read_response(wire, data, 429).error == error
    assert read_response(wire, b"data: " + data).error == error._replace(status=200)
    assert read_response(wire, b"<h1>Bad gateway", 502).error == (502, "", "<h1>Bad gateway")


def delta(**fields):
    return {"choices": [{"delta": fields}]}


CUT_OFF = {
    "anthropic": [
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text"}},
        *({"type": "content_block_delta", "index": 0, "delta": {"text": t}} for t in "ab"),
    ],
    "openai": [delta(content=t) for t in "ab"],
    "openai-responses": [
        {"type": "response.created", "response": {"status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": {"type": "message"}},
        *({"type": "response.output_text.delta", "output_index": 0, "delta": t} for t in "ab"),
    ],
    "gemini": [{"candidates": [{"content": {"parts": [{"text": t}]}}]} for t in "ab"],
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_stream_that_was_cut_off_keeps_its_text_and_has_no_stop_reason(name):
    got = read_response(FORMATS[name], stream(*CUT_OFF[name]) + b'data: {"ty')
    assert ([block.text for block in got.blocks], got.stop_reason) == (["ab"], "")


def test_interleaved_pieces_of_chat_calls_are_joined():
    pieces = [(0, "fire", '{"a"'), (1, "vent", "{}"), (0, None, ":1}")]
    calls = [{"index": n, "function": {"name": t, "arguments": a}} for n, t, a in pieces]
    got = read_response(FORMATS["openai"], stream(*(delta(tool_calls=[call]) for call in calls)))
    assert [call.text for call in got.calls] == ['fire {"a":1}', "vent {}"]


def test_geminis_thoughts_count_as_output():
    usage = {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 30}
    data = json.dumps([{"response": {"usageMetadata": usage}}]).encode()
    assert read_response(FORMATS["gemini"], data).tokens == Tokens(9, 32)


KEYS = """type role content parts text messages input contents system tools tool_calls function name
    index output_index delta item choices candidates usage response request error source data
    functionCall functionResponse inlineData cache_control output summary id message"""
WORDS = """tool tool_use tool_result image namespace reasoning function_call additional_tools error
    message_start message_delta content_block_start content_block_delta
    response.output_item.added response.output_text.delta"""
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS.split()),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=12,
)
RECORDS = st.dictionaries(st.sampled_from(KEYS.split()), ANY_JSON, max_size=6)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(RECORDS, min_size=1, max_size=3))
def test_any_json_can_be_read(records):
    body = records[0] | dict.fromkeys(("messages", "input", "contents", "tools"), records)
    for wire in FORMATS.values():
        assert all(
            isinstance(b.text, str) for b in wire.parse_request(body, "", ContentReader()).blocks
        )
        for data in (stream(*records), json.dumps(records[0]).encode()):
            assert min(read_response(wire, data).tokens) >= 0


def test_deep_nesting_is_kept_as_text():
    content = "core"
    for _ in range(5000):
        content = [{"type": "tool_result", "content": content}]
    (block,) = parse_request(user(*content)).blocks
    assert block.kind is BlockKind.TOOL_RESULT
