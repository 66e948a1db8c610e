"""OpenAI's Chat Completions API. The functions are those of `WireFormat`."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from shelfscope.base.jsontext import Record, amount, dig, record_of, records_of, text_of
from shelfscope.prompts.dialects import in_dialect
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.response import ProviderError, Response, Tokens
from shelfscope.prompts.wire.content import ContentReader, read_message
from shelfscope.prompts.wire.usage import openai_billing, openai_tokens
from shelfscope.prompts.wire.values import groups, image_url, new_id, picked, present

# Those that the Responses API has too.
SHARED_CACHE_SETTINGS = (
    "tool_choice",
    "parallel_tool_calls",
    "prompt_cache_key",
    "prompt_cache_retention",
    "prompt_cache_options",
)


def matches_path(path: str) -> bool:
    return path.endswith("/chat/completions")


def matches_body(body: Record) -> bool:
    return True


def parse_request(body: Record, path: str, reader: ContentReader) -> Request:
    return reader.read(body, "system", "messages")._replace(
        settings=picked(body, "reasoning_effort", "response_format", *SHARED_CACHE_SETTINGS),
        max_tokens=amount(body.get("max_completion_tokens") or body.get("max_tokens")) or None,
    )


def encode_request(request: Request) -> tuple[str, Record]:
    return "/chat/completions", {
        "model": request.model,
        "messages": [_message(role, blocks) for role, blocks in groups(request.blocks)],
        **present(
            tools=[in_dialect(tool, "openai") for tool in request.tools if tool.input_schema],
            max_completion_tokens=request.max_tokens,
            stream=request.is_streamed,
            # Without this, a stream reports no usage.
            stream_options=request.is_streamed and {"include_usage": True},
        ),
        **request.settings,
    }


def _message(role: str, blocks: Sequence[Block]) -> Record:
    parts: list[Record] = []
    calls, reasoning = [], ""
    for block in blocks:
        if block.kind is BlockKind.TOOL_CALL:
            call: Record = {"id": block.call_id or new_id("call"), "type": "function"}
            if block.data:
                # Gemini 3 refuses a call that comes back without its signature.
                call["extra_content"] = {"google": {"thought_signature": block.data}}
            calls.append(call | {"function": {"name": block.tool, "arguments": block.arguments}})
        elif block.kind is BlockKind.REASONING:
            reasoning += block.text
        elif block.kind is BlockKind.IMAGE and role == "user":
            parts.append({"type": "image_url", "image_url": {"url": image_url(block)}})
        else:
            parts.append({"type": "text", "text": block.text})
    content: object = parts or None
    if parts and (role == "assistant" or (len(parts) == 1 and "text" in parts[0])):
        content = "".join(part["text"] for part in parts)
    call_id = blocks[0].call_id if role == "tool" else ""
    extras = present(tool_calls=calls, reasoning_content=reasoning, tool_call_id=call_id)
    return {"role": role, "content": content, **extras}


def _first_choice(body: Record) -> Record:
    return next((c for c in records_of(body.get("choices")) if not c.get("index")), {})


def encode_usage(tokens: Tokens, input_key: str, output_key: str) -> Record:
    """The reverse of `openai_tokens`."""
    cached = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
    return {
        input_key: tokens.sent,
        f"{input_key}_details": cached,
        output_key: tokens.output,
        f"{output_key}_details": {"reasoning_tokens": 0},
        "total_tokens": tokens.sent + tokens.output,
    }


def decode_response(body: Record) -> Response:
    choice = _first_choice(body)
    return Response(
        tuple(read_message(choice.get("message"), "assistant", "/choices/0/message")),
        openai_tokens(record_of(body.get("usage")), "prompt_tokens", "completion_tokens"),
        text_of(body.get("model")),
        text_of(body.get("id")),
        text_of(choice.get("finish_reason")),
        billing=openai_billing(body, "prompt_tokens", "completion_tokens"),
        is_refusal=bool(dig(choice, "message", "refusal")),
    )


def encode_response(response: Response) -> Record:
    reason = response.stop_reason or ("tool_calls" if response.calls else "stop")
    message = _message("assistant", response.blocks)
    return {
        "id": response.id or new_id("chatcmpl"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": response.model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": encode_usage(response.tokens, "prompt_tokens", "completion_tokens"),
    }


def encode_error(error: ProviderError) -> Record:
    return {"error": {"message": error.message, "type": error.code, "code": error.code}}


def join_stream(events: Sequence[Record]) -> Record:
    body: Record = {}
    choice: Record = {}
    message: Record = {"content": None}
    calls: defaultdict[int, Record] = defaultdict(lambda: {"function": {}})
    for event in events:
        # Groq and Moonshot have places of their own for the usage.
        usage = event.get("usage") or dig(event, "x_groq", "usage")
        usage = usage or _first_choice(event).get("usage")
        body |= present(**picked(event, "id", "model", "service_tier"), usage=usage)
        choice |= present(finish_reason=_first_choice(event).get("finish_reason"))
        delta = record_of(_first_choice(event).get("delta"))
        _append(message, delta, "content", "refusal", "reasoning_content", "reasoning")
        # While Mistral reasons, its content is a list of parts.
        for part in records_of(delta.get("content")):
            _append(message, {"content": part.get("text")}, "content")
            for thought in records_of(part.get("thinking")):
                _append(message, {"reasoning": thought.get("text")}, "reasoning")
        for piece in records_of(delta.get("tool_calls")):
            # Some compatible servers give no index. There, a piece with an id starts a new call.
            index = piece.get("index", len(calls) if piece.get("id") else len(calls) - 1)
            call = calls[amount(index)]
            call |= present(id=piece.get("id"), extra_content=piece.get("extra_content"))
            _append(call["function"], record_of(piece.get("function")), "name", "arguments")
    message["tool_calls"] = list(calls.values())
    return body | {"choices": [choice | {"message": message}]}


def _append(whole: Record, delta: Record, *keys: str) -> None:
    for key in keys:
        if piece := text_of(delta.get(key)):
            whole[key] = text_of(whole.get(key)) + piece


def split_stream(body: Record) -> Iterator[Record | str]:
    chunk = picked(body, "id", "created", "model") | {"object": "chat.completion.chunk"}
    (choice,) = body["choices"]
    message = choice["message"]
    calls = [call | {"index": n} for n, call in enumerate(message.get("tool_calls", ()))]
    yield chunk | {"choices": [{"index": 0, "delta": message | present(tool_calls=calls)}]}
    end = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    # Usage goes with the last choice: a client that did not ask for it expects no empty chunk.
    yield chunk | {"choices": [end], "usage": body["usage"]}
    yield "[DONE]"
