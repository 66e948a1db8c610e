"""Anthropic's Messages API. The functions are those of `WireFormat`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from shelfscope.base.jsontext import Record, amount, record_of, records_of, text_of
from shelfscope.prompts.dialects import in_dialect
from shelfscope.prompts.request import HIDDEN_REASONING, Block, BlockKind, Request
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.prompts.wire.content import ContentReader, read_message
from shelfscope.prompts.wire.usage import ANTHROPIC_COUNTS, anthropic_usage
from shelfscope.prompts.wire.values import as_text, groups, is_url, loaded, new_id, picked, present

_CACHE_SETTINGS = (
    "thinking",
    "tool_choice",
    "output_config",
    "output_format",
    "effort",
    "speed",
    "cache_control",
)
_STREAMED_KEYS = {"text", "thinking", "signature", "partial_json", "content"}
_OWN_TYPES = ("tool_use", "tool_result", "thinking", "image", "document")
# The API requires `max_tokens`.
_DEFAULT_MAX_TOKENS = 4096


def matches_path(path: str) -> bool:
    return path.endswith("/messages") or path.lower().endswith("rawpredict")


def matches_body(body: Record) -> bool:
    messages = records_of(body.get("messages"))
    parts = (part for message in messages for part in records_of(message.get("content")))
    # A gateway takes requests for Claude in OpenAI's format too.
    if any("tool_calls" in m or m.get("role") == "tool" for m in messages) or any(
        "function" in tool for tool in records_of(body.get("tools"))
    ):
        return False
    return (
        bool(body.keys() & {"system", "anthropic_version", "thinking"})
        or any("input_schema" in tool for tool in records_of(body.get("tools")))
        or any(part.get("type") in _OWN_TYPES or "cache_control" in part for part in parts)
        or (text_of(body.get("model")).startswith("claude") and "max_tokens" in body)
    )


def parse_request(body: Record, path: str, reader: ContentReader) -> Request:
    request = reader.read(body, "system", "messages")
    # On Vertex AI the model is in the path.
    in_path = re.search("/models/([^:/]+):", path)
    return request._replace(
        model=in_path[1] if in_path else request.model,
        settings=picked(body, *_CACHE_SETTINGS),
        max_tokens=amount(body.get("max_tokens")) or None,
    )


def encode_request(request: Request) -> tuple[str, Record]:
    system: list[Record] = []
    messages: list[Record] = []
    for role, blocks in groups(request.blocks):
        parts = [_part(block) | _mark(block.cache_mark) for block in blocks]
        if role == "tool":
            result = {"type": "tool_result", "tool_use_id": blocks[0].call_id}
            result |= present(content=[_part(block) for block in blocks if block.text])
            result |= present(is_error=blocks[0].is_error) | _mark(blocks[-1].cache_mark)
            role, parts = "user", [result]
        if role == "system" and not messages:
            system += parts
        elif messages and messages[-1]["role"] == role:
            messages[-1]["content"] += parts
        else:
            messages.append({"role": role, "content": parts})
    tools = [in_dialect(t) | _mark(t.cache_mark) for t in request.tools if t.input_schema]
    return "/v1/messages", {
        "model": request.model,
        "max_tokens": request.max_tokens or _DEFAULT_MAX_TOKENS,
        "messages": messages,
        **present(system=system, tools=tools, stream=request.is_streamed),
        **request.settings,
    }


def _mark(lifetime: str) -> Record:
    return {"cache_control": {"type": "ephemeral", "ttl": lifetime}} if lifetime else {}


def _part(block: Block) -> Record:
    match block.kind:
        case BlockKind.TOOL_CALL:
            call = {"type": "tool_use", "id": block.call_id or new_id("toolu"), "name": block.tool}
            return call | {"input": record_of(loaded(block.arguments))}
        case BlockKind.REASONING:
            text = "" if block.text == HIDDEN_REASONING else block.text
            return {"type": "thinking", "thinking": text, "signature": block.data}
        case BlockKind.IMAGE if is_url(block.data):
            return {"type": "image", "source": {"type": "url", "url": block.data}}
        case BlockKind.IMAGE:
            source = {"type": "base64", "media_type": block.media_type, "data": block.data}
            return {"type": "image", "source": source}
    return {"type": "text", "text": block.text}


def decode_response(body: Record) -> Response:
    tokens, billing = anthropic_usage(record_of(body.get("usage")))
    return Response(
        tuple(read_message(body.get("content"), "assistant", "/content")),
        tokens,
        text_of(body.get("model")),
        text_of(body.get("id")),
        text_of(body.get("stop_reason")),
        billing=billing,
    )


def encode_response(response: Response) -> Record:
    return {
        "id": response.id or new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": response.model,
        "content": [_part(block) for block in response.blocks],
        "stop_reason": response.stop_reason or ("tool_use" if response.calls else "end_turn"),
        "stop_sequence": None,
        "usage": dict(zip(ANTHROPIC_COUNTS, response.tokens, strict=True)),
    }


def encode_error(error: ProviderError) -> Record:
    return {"type": "error", "error": {"type": error.code, "message": error.message}}


def join_stream(events: Sequence[Record]) -> Record:
    message: Record = {}
    parts: defaultdict[int, Record] = defaultdict(dict)
    for event in events:
        index, delta = amount(event.get("index")), record_of(event.get("delta"))
        match event.get("type"):
            case "message_start":
                message = dict(record_of(event.get("message")))
                # A call from the provider's code execution comes whole, in this first event.
                parts.update(enumerate(map(dict, records_of(message.get("content")))))
            case "content_block_start":
                parts[index] = dict(record_of(event.get("content_block")))
            case "content_block_delta":
                for key in delta.keys() & _STREAMED_KEYS:
                    parts[index][key] = text_of(parts[index].get(key)) + text_of(delta[key])
            case "message_delta":
                usage = record_of(event.get("usage"))
                latest = picked(usage, *usage)
                message |= picked(delta, *delta)
                message["usage"] = record_of(message.get("usage")) | latest
    for part in parts.values():
        if arguments := text_of(part.pop("partial_json", "")):
            # The arguments of a call that was cut off are kept as text.
            part["input"] = arguments if (value := loaded(arguments)) is None else value
    return message | {"content": list(parts.values())}


def split_stream(body: Record) -> Iterator[Record]:
    yield {"type": "message_start", "message": body | {"content": [], "stop_reason": None}}
    for index, part in enumerate(body["content"]):
        keys = [key for key in ("text", "thinking", "signature") if key in part]
        start = part | dict.fromkeys(keys, "")
        deltas = [{"type": f"{key}_delta", key: part[key]} for key in keys]
        if "input" in part:
            start["input"] = {}
            deltas = [{"type": "input_json_delta", "partial_json": as_text(part["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": picked(body, "stop_reason"), "usage": body["usage"]}
    yield {"type": "message_stop"}
