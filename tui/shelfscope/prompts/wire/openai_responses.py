"""OpenAI's Responses API. The functions are those of `WireFormat`."""

import time
from collections.abc import Iterator, Sequence

from shelfscope.base.jsontext import Record, amount, dig, record_of, records_of, text_of
from shelfscope.prompts.dialects import in_dialect
from shelfscope.prompts.request import HIDDEN_REASONING, Block, BlockKind, Request
from shelfscope.prompts.response import Response
from shelfscope.prompts.wire import openai_chat
from shelfscope.prompts.wire.content import ContentReader, read_message
from shelfscope.prompts.wire.usage import openai_billing, openai_tokens
from shelfscope.prompts.wire.values import groups, image_url, loaded, new_id, picked, present

# For each event with a piece of text, the field that collects the pieces of an unfinished item.
_DELTAS = {
    "response.output_text.delta": "content",
    "response.reasoning_summary_text.delta": "content",
    "response.reasoning_text.delta": "content",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "input",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")

encode_error = openai_chat.encode_error


def matches_path(path: str) -> bool:
    return path.endswith("/responses")


def matches_body(body: Record) -> bool:
    keys = {"input", "instructions", "previous_response_id"}
    return "messages" not in body and not keys.isdisjoint(body)


def parse_request(body: Record, path: str, reader: ContentReader) -> Request:
    return reader.read(body, "instructions", "input")._replace(
        settings=picked(body, "reasoning", "text", *openai_chat.SHARED_CACHE_SETTINGS),
        previous_response_id=text_of(body.get("previous_response_id")) or None,
        max_tokens=amount(body.get("max_output_tokens")) or None,
        conversation=text_of(dig(body, "conversation", "id") or body.get("conversation")) or None,
    )


def encode_request(request: Request) -> tuple[str, Record]:
    items: list[Record] = []
    for role, blocks in groups(request.blocks):
        if role == "assistant":
            items += map(_output_item, blocks)
        elif role == "tool":
            is_plain = len(blocks) == 1 and blocks[0].kind is not BlockKind.IMAGE
            output = blocks[0].text if is_plain else list(map(_input_part, blocks))
            call_id = blocks[0].call_id
            items.append({"type": "function_call_output", "call_id": call_id, "output": output})
        else:
            items.append({"role": role, "content": list(map(_input_part, blocks))})
    return "/responses", {
        "model": request.model,
        "input": items,
        **present(
            tools=[in_dialect(t, "openai-responses") for t in request.tools if t.input_schema],
            previous_response_id=request.previous_response_id,
            max_output_tokens=request.max_tokens,
            stream=request.is_streamed,
        ),
        **request.settings,
    }


def _input_part(block: Block) -> Record:
    if block.kind is BlockKind.IMAGE:
        return {"type": "input_image", "image_url": image_url(block), "detail": "auto"}
    return {"type": "input_text", "text": block.text}


def _output_item(block: Block) -> Record:
    if block.kind is BlockKind.REASONING:
        texts = [] if block.text == HIDDEN_REASONING else [block.text]
        summary = [{"type": "summary_text", "text": text} for text in texts]
        return {"type": "reasoning", "summary": summary, **present(encrypted_content=block.data)}
    if block.kind is not BlockKind.TOOL_CALL:
        content = [{"type": "output_text", "text": block.text, "annotations": []}]
        return {"type": "message", "role": "assistant", "content": content}
    call: Record = {"type": "function_call", "name": block.tool, "arguments": block.arguments}
    if block.tool == "tool_search":
        arguments = loaded(block.arguments)
        call = {"type": "tool_search_call", "execution": "client", "arguments": arguments}
    return call | {"call_id": block.call_id or new_id("call")}


def decode_response(body: Record) -> Response:
    status = text_of(dig(body, "incomplete_details", "reason") or body.get("status"))
    parts = (p for item in records_of(body.get("output")) for p in records_of(item.get("content")))
    return Response(
        tuple(read_message(body.get("output"), "assistant", "/output")),
        openai_tokens(record_of(body.get("usage")), "input_tokens", "output_tokens"),
        text_of(body.get("model")),
        text_of(body.get("id")),
        "" if status in ("queued", "in_progress") else status,
        billing=openai_billing(body, "input_tokens", "output_tokens"),
        is_refusal=any(part.get("type") == "refusal" for part in parts),
    )


def encode_response(response: Response) -> Record:
    items = map(_output_item, response.blocks)
    is_complete = response.stop_reason in ("", "completed")
    return {
        "id": response.id or new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": response.model,
        "status": "completed" if is_complete else "incomplete",
        "incomplete_details": None if is_complete else {"reason": response.stop_reason},
        "output": [item | {"id": new_id("item"), "status": "completed"} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": openai_chat.encode_usage(response.tokens, "input_tokens", "output_tokens"),
    }


def join_stream(events: Sequence[Record]) -> Record:
    body: Record = {}
    items: dict[int, Record] = {}
    for event in events:
        kind, index = text_of(event.get("type")), amount(event.get("output_index", len(items)))
        body |= record_of(event.get("response"))
        if kind in _ENDINGS and body.get("status") != "incomplete":
            body["status"] = kind.removeprefix("response.")
        elif kind in ("response.output_item.added", "response.output_item.done"):
            items[index] = dict(record_of(event.get("item")))
        elif kind in _DELTAS and index in items:
            key = _DELTAS[kind]
            items[index][key] = text_of(items[index].get(key)) + text_of(event.get("delta"))
    # The last event repeats the items, but not on every server.
    return body | {"output": body.get("output") or list(items.values())}


def split_stream(body: Record) -> Iterator[Record]:
    for position, (kind, fields) in enumerate(_events(body)):
        yield {"type": f"response.{kind}", "sequence_number": position, **fields}


def _events(body: Record) -> Iterator[tuple[str, Record]]:
    started: Record = {"status": "in_progress", "output": [], "usage": None}
    yield "created", {"response": body | started}
    for index, item in enumerate(body["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty: Record = {"message": {"content": []}, "function_call": {"arguments": ""}}
        yield "output_item.added", at | {"item": item | empty.get(item["type"], {})}
        if item["type"] == "function_call":
            yield "function_call_arguments.delta", at | {"delta": item["arguments"]}
        for part in item.get("content", ()):
            in_part = at | {"content_index": 0, "logprobs": []}
            yield "content_part.added", in_part | {"part": part | {"text": ""}}
            yield "output_text.delta", in_part | {"delta": part["text"]}
            yield "output_text.done", in_part | {"text": part["text"]}
            yield "content_part.done", in_part | {"part": part}
        yield "output_item.done", at | {"item": item}
    yield body["status"], {"response": body}
