"""Reading messages and tool definitions into blocks.

Gateways and traces mix the providers' types of content in one body, and the types' names do not
clash. So one reader knows them all, along with those of OpenTelemetry's GenAI conventions.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

from shelfscope.base.jsontext import Record, dig, pointer, record_of, records_of, text_of
from shelfscope.base.sequences import Incremental
from shelfscope.prompts.hosted_calls import is_hosted_call
from shelfscope.prompts.request import (
    HIDDEN_REASONING,
    Block,
    BlockKind,
    Request,
    SentTool,
    in_namespace,
)
from shelfscope.prompts.wire.media import read_media
from shelfscope.prompts.wire.values import as_text, first_text

_ROLES = {"developer": "system", "model": "assistant", "function": "tool"}
_REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning")
_SCHEMA_KEYS = ("input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema")
# Content that is nested deeper than this is kept as JSON text.
_MAX_DEPTH = 24
GAP_TEXT = "[missing: only a damaged line of the recording held this]"
_GAP_TYPE = "shelfscope_gap"


def gap_item(name: str) -> Record:
    """What takes the place of a lost item in any list of a body. Equal names mean the same item."""
    return {"type": _GAP_TYPE, "role": "user", "name": name}


def is_gap(item: object) -> bool:
    """Whether `item` was made by `gap_item`."""
    return record_of(item).get("type") == _GAP_TYPE


class ContentReader:
    """Reads the messages and tools of requests. What a recent request had too is not read again.

    So requests that repeat a message share its `Block` objects. Any thread may use it.
    """

    def __init__(self) -> None:
        # These are keyed by the pointer to the list that they read.
        self._blocks: dict[str, Incremental[Any, tuple[Block, ...]]] = defaultdict(Incremental)
        self._tools: dict[str, Incremental[Any, tuple[SentTool, ...]]] = defaultdict(Incremental)

    def read(self, body: Record, system_key: str, messages_key: str, root: str = "") -> Request:
        """The blocks, the tools, the model and the `stream` flag. `root` points to `body`."""
        system = Block("system", "", pointer=f"{root}/{system_key}")
        blocks = tuple(_content(body.get(system_key), system))
        tools = self._tools_in(body.get("tools"), f"{root}/tools")
        messages, at = body.get(messages_key), f"{root}/{messages_key}"
        if isinstance(messages, list):
            of_each = self._blocks[at].each(messages, partial(_listed_message, at))
            blocks += tuple(chain.from_iterable(of_each))
            index = -1
            # An item that adds tools has no blocks, so only such items need a second look.
            for _ in range(of_each.count(())):
                index = of_each.index((), index + 1)
                if _adds_tools(messages[index]):
                    tools += self._tools_in(messages[index].get("tools"), f"{at}/{index}/tools")
        else:
            blocks += tuple(_content(messages, Block("user", "", pointer=at, message=0)))
        model = text_of(body.get("model")) or None
        return Request(blocks, tools, model, is_streamed=body.get("stream") is True)

    def _tools_in(self, listed: object, at: str) -> tuple[SentTool, ...]:
        if not isinstance(listed, list):
            return ()
        of_each = self._tools[at].each(listed, lambda n, tool: tuple(_tool(tool, f"{at}/{n}")))
        return tuple(chain.from_iterable(of_each))


def _adds_tools(message: object) -> bool:
    return record_of(message).get("type") == "additional_tools"


def _listed_message(list_pointer: str, index: int, message: object) -> tuple[Block, ...]:
    if _adds_tools(message):
        return ()
    # A Responses item with no role is the model's. A Gemini message with none is a user's.
    role = "assistant" if "type" in record_of(message) else "user"
    return tuple(read_message(message, role, f"{list_pointer}/{index}", index))


def read_message(message: object, role: str, at: str, index: int = 0) -> Iterator[Block]:
    """The blocks of the message at the pointer `at`. `role` applies if it names none."""
    fields = record_of(message)
    role = text_of(fields.get("role")) or role
    base = Block(_ROLES.get(role, role), "", pointer=at, message=index)
    if base.role == "tool" and "parts" not in fields:
        return _result(fields, base)
    return _content(message, base)


def read_tools(listed: object, at: str, namespace: str = "") -> Iterator[SentTool]:
    """The tool definitions in the list at the pointer `at`."""
    for index, tool in enumerate(listed if isinstance(listed, list) else ()):
        yield from _tool(tool, f"{at}/{index}", namespace)


def _tool(tool: object, at: str, namespace: str = "") -> Iterator[SentTool]:
    """One item of a list of tools, which may be a group of them."""
    if not isinstance(tool, dict) or is_gap(tool):
        return
    if key := _first_key(tool, "functionDeclarations", "function_declarations"):
        yield from read_tools(tool[key], f"{at}/{key}")
        return
    kind = text_of(tool.get("type"))
    about = record_of(tool.get("function")) or record_of(tool.get("custom")) or tool
    name = text_of(about.get("name"))
    schema = record_of(about.get(_first_key(about, *_SCHEMA_KEYS))) or None
    if name and kind in ("", "function"):
        schema = schema or {"type": "object", "properties": {}}
    definition = {key: value for key, value in tool.items() if key != "cache_control"}
    yield SentTool(
        in_namespace(namespace, name or kind or next(iter(tool), "")),
        text_of(about.get("description")),
        as_text(definition | {"tools": []} if kind == "namespace" else definition),
        schema,
        at,
        _cache_mark(tool),
        is_deferred=tool.get("defer_loading") is True,
        is_namespace=kind == "namespace",
    )
    if kind == "namespace" and at.count("/") < _MAX_DEPTH:
        yield from read_tools(tool.get("tools"), f"{at}/tools", name)


def _first_key(record: Record, *keys: str) -> str:
    return next((key for key in keys if record.get(key) is not None), "")


def _cache_mark(part: Record) -> str:
    mark = record_of(part.get("cache_control"))
    return text_of(mark.get("ttl")) or "5m" if mark else ""


def _below(base: Block, step: str | int) -> Block:
    return base._replace(pointer=base.pointer + pointer(step))


def _content(value: object, base: Block) -> Iterator[Block]:
    """`base` has the fields that the blocks inherit, and the pointer to `value`."""
    if isinstance(value, str):
        if value:
            yield base._replace(text=value)
    elif base.pointer.count("/") > _MAX_DEPTH:
        yield from _as_json(value, base)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _content(item, _below(base, index))
    elif isinstance(value, dict):
        blocks = list(_part(value, base))
        if blocks and (mark := _cache_mark(value)):
            blocks[-1] = blocks[-1]._replace(cache_mark=mark)
        yield from blocks
    elif value is not None:
        yield from _as_json(value, base)


def _part(part: Record, base: Block) -> Iterator[Block]:
    kind = text_of(part.get("type"))
    signature = first_text(part, "signature", "thoughtSignature", "encrypted_content")
    if kind == _GAP_TYPE:
        yield base._replace(text=GAP_TEXT, kind=BlockKind.GAP, data=text_of(part.get("name")))
    elif media := read_media(part, base):
        yield media
    elif kind in _REASONING_TYPES or part.get("thought") is True:
        pieces = records_of(part.get("summary")) + records_of(part.get("content"))
        text = first_text(part, "thinking", "text", "content")
        text = text or "\n\n".join(text_of(piece.get("text")) for piece in pieces)
        data = signature or text_of(part.get("data"))
        yield base._replace(text=text or HIDDEN_REASONING, kind=BlockKind.REASONING, data=data)
    elif key := _first_key(part, "functionResponse", "function_response"):
        yield from _result(record_of(part[key]), _below(base, key))
    elif kind.endswith(("_result", "_output", "_response")) and base.kind is BlockKind.TEXT:
        yield from _result(part, base)
    elif kind.endswith(("tool_use", "_call")) or "functionCall" in part:
        yield _call(part, base._replace(data=signature))
    elif isinstance(said := part.get("refusal" if kind == "refusal" else "text"), str):
        yield base._replace(text=said)
    elif base.kind is BlockKind.TEXT and part.keys() & {"content", "parts", "tool_calls"}:
        yield from _message(part, base)
    else:
        yield from _as_json(part, base)


def _message(message: Record, base: Block) -> Iterator[Block]:
    if key := _first_key(message, "reasoning_content", "reasoning"):
        yield from _content(message[key], _below(base, key)._replace(kind=BlockKind.REASONING))
    for key in ("content", "parts", "refusal"):
        yield from _content(message.get(key), _below(base, key))
    for index, call in enumerate(records_of(message.get("tool_calls"))):
        signature = text_of(dig(call, "extra_content", "google", "thought_signature"))
        yield _call(call, _below(_below(base, "tool_calls"), index)._replace(data=signature))
    if call := record_of(message.get("function_call")):
        yield _call(call, _below(base, "function_call"))


def _call(part: Record, base: Block) -> Block:
    call = record_of(part.get(_first_key(part, "functionCall", "function", "custom"))) or part
    name = text_of(call.get("name")) or text_of(part.get("type")).removesuffix("_call")
    name = in_namespace(text_of(part.get("namespace")), name)
    key = _first_key(call, "input", "arguments", "args", "action", "operation", "code", "queries")
    return base._replace(
        text=f"{name} {as_text(call[key] if key else {})}",
        kind=BlockKind.TOOL_CALL,
        call_id=first_text(part, "call_id", "id") or text_of(call.get("id")),
        tool=name,
        is_error=part.get("status") == "failed" or bool(part.get("error")),
        is_hosted=is_hosted_call(part),
    )


def _result(part: Record, base: Block) -> Iterator[Block]:
    """At least one block, so that an empty result still answers its call."""
    # A tool that the provider ran gives a content such as `web_search_tool_result_error`.
    is_hosted_error = text_of(dig(part, "content", "type")).endswith("_error")
    has_error = is_hosted_error or bool(dig(part, "response", "error"))
    base = base._replace(
        role="tool",
        kind=BlockKind.TOOL_RESULT,
        call_id=first_text(part, "tool_use_id", "tool_call_id", "call_id", "id"),
        tool=text_of(part.get("name")),
        is_error=part.get("is_error") is True or has_error,
    )
    blocks: list[Block] = []
    for key in ("content", "output", "response", "result", "tools", "parts"):
        value = part.get(key)
        # A list of typed parts is content. Any other structure is the tool's own JSON.
        is_typed = key != "tools" and any("type" in item for item in records_of(value))
        if is_typed or key == "parts" or isinstance(value, str):
            blocks += _content(value, _below(base, key))
        elif value is not None:
            blocks += _as_json(value, _below(base, key))
    return iter(blocks or [base])


def _as_json(value: object, base: Block) -> list[Block]:
    """`value` as JSON text, followed by a block for each image or file that was inside it."""
    if media := read_media(record_of(value), base):
        return [media]
    found: list[Block] = []

    def without_media(inner: Any, at: str) -> Any:
        if not isinstance(inner, dict | list) or at.count("/") > _MAX_DEPTH:
            return inner
        if isinstance(inner, list):
            return [without_media(item, f"{at}/{index}") for index, item in enumerate(inner)]
        media = read_media(inner, base)
        # In a tool's own JSON, a short value is a link or a name, which the model reads as text.
        if media and len(media.data) > 2048:
            found.append(media._replace(pointer=at))
            return media.text
        return {key: without_media(item, at + pointer(key)) for key, item in inner.items()}

    kind = base.kind if base.kind is BlockKind.TOOL_RESULT else BlockKind.UNKNOWN
    return [base._replace(text=as_text(without_media(value, base.pointer)), kind=kind), *found]
