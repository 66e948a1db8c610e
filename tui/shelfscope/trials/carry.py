"""Makes a recorded request valid for another format or model, and notes what is lost."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from shelfscope.base.jsontext import Record, compact, record_of, records_of
from shelfscope.prompts.request import Block, BlockKind, Request, SentTool
from shelfscope.prompts.wire.values import is_url, loaded
from shelfscope.trials.cap.output_limit import accepted_limit, chat_limit_key
from shelfscope.trials.endpoint import Endpoint, wants_reasoning_back

_REASONING = "the earlier model's reasoning and signatures"
# Gemini 3 refuses a call with no signature. Its guide gives this one for calls from elsewhere.
_NO_SIGNATURE = "skip_thought_signature_validator"
_NEEDS_SIGNATURE = re.compile(r"gemini-[3-9]")
_LONGEST_NAME = 64
# The Responses API refuses a lower limit on the output.
_LEAST_OUTPUT = 16
_GEMINI_TYPES = ("OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "NULL")
_CACHE_SETTINGS = ("cache_control", "prompt_cache")


def in_another_format(request: Request, to: Endpoint) -> tuple[Request, list[str]]:
    """The request as `to` can take it, and a few words on each thing that it no longer has."""
    lost = [f"the setting {key}" for key in request.settings if not key.startswith(_CACHE_SETTINGS)]
    if request.previous_response_id:
        lost.append("the earlier messages, which only the provider holds")
    blocks = list(_portable_blocks(_paired(request.blocks, lost), to, lost))
    tools = {tool.name: tool for tool in _portable_tools(request.tools, lost)}
    limit = request.max_tokens
    if limit and limit > accepted_limit(to.model):
        lost.append(f"the output limit of {limit:,}, now {accepted_limit(to.model):,}")
        limit = accepted_limit(to.model)
    if limit and to.format == "openai-responses":
        limit = max(limit, _LEAST_OUTPUT)
    carried = Request(
        tuple(blocks), tuple(tools.values()), is_streamed=request.is_streamed, max_tokens=limit
    )
    return carried, [what if n == 1 else f"{what} ({n} times)" for what, n in Counter(lost).items()]


def _result_owner(block: Block) -> tuple[str, str] | None:
    """The same for all the blocks of one tool result, and None for any other block."""
    if block.role != "tool":
        return None
    in_gemini = re.match(r".*?/function_?[rR]esponse", block.pointer)
    return block.call_id, in_gemini[0] if in_gemini else str(block.message)


def _paired(blocks: Sequence[Block], lost: list[str]) -> list[Block]:
    """The blocks, with one new id for each call and its result. Either one alone is left out."""
    paired: list[Block] = []
    # The calls that have no result yet, as they were recorded, by their new ids.
    waiting: dict[str, Block] = {}
    for owner, group in groupby(blocks, _result_owner):
        if owner is None:
            for block in group:
                if block.kind is BlockKind.TOOL_CALL:
                    # Mistral takes only ids of nine letters and digits.
                    call_id = f"call{len(paired):05}"
                    waiting[call_id] = block
                    block = block._replace(call_id=call_id)
                paired.append(block)
            continue
        result = list(group)
        if answered := _call_answered_by(result[0], waiting):
            tool = waiting.pop(answered).tool
            paired += [block._replace(call_id=answered, tool=tool) for block in result]
        else:
            lost.append("a result that has no call")
    lost += [f"a call to {call.tool} that has no result" for call in waiting.values()]
    return [block for block in paired if block.call_id not in waiting]


def _call_answered_by(result: Block, waiting: dict[str, Block]) -> str | None:
    """The new id of a result's call. Gemini's calls have no id, and are answered in order."""
    by_id = [new for new, call in waiting.items() if call.call_id == result.call_id != ""]
    by_name = [new for new, call in waiting.items() if call.tool == result.tool]
    return next(iter(by_id or by_name), None)


def _portable_blocks(blocks: Sequence[Block], to: Endpoint, lost: list[str]) -> Iterator[Block]:
    has_begun = False
    is_signed = any(block.data for block in blocks if block.kind is BlockKind.TOOL_CALL)
    if is_signed or any(block.kind is BlockKind.REASONING for block in blocks):
        lost.append(_REASONING)
    for block in blocks:
        if block.kind is BlockKind.TOOL_CALL:
            block = _portable_call(block, to)
        block = block._replace(cache_mark="", tool=_portable_name(block.tool))
        if block.kind is BlockKind.REASONING:
            continue
        if block.kind is BlockKind.TEXT and not block.text.strip():
            continue
        if block.kind is BlockKind.UNKNOWN or not _fits_if_image(block, to):
            what = block.media_type or record_of(loaded(block.text)).get("type") or "unknown"
            lost.append(f"a part of type {what}")
            # A line takes its place, so that no message is empty and no call is unanswered.
            kind = BlockKind.TOOL_RESULT if block.role == "tool" else BlockKind.TEXT
            block = block._replace(kind=kind, text=f"[{what}: left out]", data="")
        if block.role == "system" and has_begun and to.format == "anthropic":
            lost.append("the role of a later system message, which is sent as the user's")
            block = block._replace(role="user")
        has_begun = has_begun or block.role != "system"
        yield block


def _fits_if_image(block: Block, to: Endpoint) -> bool:
    """False for an image that only its provider can fetch, or that stands where none may."""
    if block.kind is not BlockKind.IMAGE:
        return True
    if block.role != "user" and (block.role != "tool" or to.format == "openai"):
        return False
    if is_url(block.data):
        return block.data.startswith("http") and ".googleapis.com/" not in block.data
    return bool(block.media_type)


def _portable_call(call: Block, to: Endpoint) -> Block:
    """The call with JSON arguments, and without its provider's signature."""
    name, arguments = _portable_name(call.tool), call.arguments
    if not isinstance(loaded(arguments), dict):
        arguments = compact({"input": arguments} if arguments.strip() else {})
    signature = _NO_SIGNATURE if _NEEDS_SIGNATURE.search(to.model) else ""
    return call._replace(text=f"{name} {arguments}", tool=name, data=signature)


def _portable_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME]


def _portable_tools(tools: Sequence[SentTool], lost: list[str]) -> Iterator[SentTool]:
    for tool in tools:
        if tool.input_schema:
            name = _portable_name(tool.name)
            if name != tool.name:
                lost.append(f"the name {tool.name}, now {name}")
            yield tool._replace(
                name=name, input_schema=_json_schema(tool.input_schema), cache_mark=""
            )
        elif not tool.is_namespace:
            lost.append(f"the tool {tool.name}")


def _json_schema(schema: Any) -> Any:
    """A schema in which Gemini's upper-case names of types are those of JSON Schema."""
    if isinstance(schema, list):
        return [_json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    converted = {key: _json_schema(value) for key, value in schema.items()}
    if converted.get("type") in _GEMINI_TYPES:
        converted["type"] = converted["type"].lower()
    return converted


def for_another_model(body: Record, to: Endpoint) -> tuple[Record, list[str]]:
    """A body in its own format, without what only the recorded model accepts, and what is lost."""
    carried = dict(body)
    if to.format == "openai-responses" and isinstance(body.get("input"), list):
        items = records_of(body["input"])
        if any(item.get("type") == "reasoning" for item in items):
            # An item that keeps its id is refused without the reasoning that came with it.
            carried["input"] = [_without(i, "id") for i in items if i.get("type") != "reasoning"]
    elif to.format == "anthropic":
        messages = map(_without_thinking, records_of(body.get("messages")))
        carried["messages"] = [message for message in messages if message.get("content") != []]
    elif to.format == "openai" and not wants_reasoning_back(to.model):
        carried["messages"] = [
            _without(m, "reasoning_content") for m in records_of(body.get("messages"))
        ]
    lost = [_REASONING] if carried != body else []
    if to.format == "openai":
        limits = [carried.pop(key, None) for key in ("max_completion_tokens", "max_tokens")]
        if limit := next(filter(None, limits), None):
            carried[chat_limit_key(to.model, to.base_url)] = limit
    return carried, lost


def _without(record: Record, unwanted: str) -> Record:
    return {key: value for key, value in record.items() if key != unwanted}


def _without_thinking(message: Record) -> Record:
    if not isinstance(message.get("content"), list):
        return message
    parts = records_of(message["content"])
    kept = [part for part in parts if part.get("type") not in ("thinking", "redacted_thinking")]
    return message | {"content": kept}
