"""A model's answer in each provider's wire shape, for the stand-in to give."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from shelfscope.core.jsontext import Record


class Received(NamedTuple):
    """One request to the stand-in. `raw` is its body as it came."""

    path: str
    agent: str
    raw: bytes
    body: Record


class Answer(NamedTuple):
    """Some text, then calls as `(name, arguments)`. `usage` is reported in the provider's terms."""

    text: str = "ok"
    calls: Sequence[tuple[str, Record]] = ()
    usage: Mapping[str, int] = MappingProxyType({"input": 1, "output": 1, "read": 0, "write": 0})


def encode(answer: Answer, path: str, body: Record) -> tuple[str, bytes]:
    """The content type and the bytes, in the shape that the request's path asks for."""
    if "generatecontent" in path.lower():
        events, is_streamed = [_gemini(answer)], "stream" in path
    elif "/responses" in path:
        events, is_streamed = list(_responses(answer)), True
    elif "/chat/" in path:
        events, is_streamed = [_chat(answer)], True
    else:
        events, is_streamed = list(_messages(answer, body)), True
    if not is_streamed:
        return "application/json", json.dumps(events[0]).encode()
    lines = []
    for event in events:
        if "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {json.dumps(event)}\n\n")
    return "text/event-stream", "".join(lines).encode()


def _id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(12).hex()}"


def _messages(answer: Answer, body: Record) -> Iterator[Record]:
    used = answer.usage
    usage = {"input_tokens": used["input"], "output_tokens": used["output"]}
    usage |= {"cache_read_input_tokens": used["read"], "cache_creation_input_tokens": used["write"]}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": body.get("model")}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    blocks: list[tuple[Record, Record]] = [
        ({"type": "text", "text": ""}, {"type": "text_delta", "text": answer.text})
    ]
    for name, args in answer.calls:
        block = {"type": "tool_use", "id": _id("toolu"), "name": name, "input": {}}
        blocks.append((block, {"type": "input_json_delta", "partial_json": json.dumps(args)}))
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if answer.calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(answer: Answer) -> Iterator[Record]:
    used, response = answer.usage, {"id": _id("resp")}
    content = [{"type": "output_text", "text": answer.text}]
    items: list[Record] = [
        {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
    ]
    for name, args in answer.calls:
        item: Record = {"type": "function_call", "name": name, "arguments": json.dumps(args)}
        if name == "tool_search":
            item = {"type": "tool_search_call", "execution": "client", "arguments": args}
        items.append(item | {"call_id": _id("call")})
    yield {"type": "response.created", "response": response}
    for index, item in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    sent = used["input"] + used["read"] + used["write"]
    usage = {
        "input_tokens": sent,
        "input_tokens_details": {
            "cached_tokens": used["read"],
            "cache_write_tokens": used["write"],
        },
        "output_tokens": used["output"],
        "total_tokens": sent + used["output"],
    }
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def _chat(answer: Answer) -> Record:
    """Text alone: no host that speaks this shape has a search to call."""
    delta = {"role": "assistant", "content": answer.text}
    return {"id": _id("chat"), "choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]}


def _gemini(answer: Answer) -> Record:
    used = answer.usage
    calls = [{"functionCall": {"name": name, "args": args}} for name, args in answer.calls]
    content = {"role": "model", "parts": [{"text": answer.text}, *calls]}
    usage = {
        "promptTokenCount": used["input"] + used["read"],
        "candidatesTokenCount": used["output"],
    }
    return {
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": usage | {"cachedContentTokenCount": used["read"]},
    }
