"""What a host sends for one turn, in one shape whatever the provider."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.core.jsontext import Record, record_of, records_of, text_of


class Block(NamedTuple):
    """A stretch of text. `role` is `system`, `user`, `assistant` or `tool`."""

    role: str
    text: str


class SentTool(NamedTuple):
    """`text` is the definition as compact JSON.

    A namespace is one too, with its tools taken out.
    """

    name: str
    description: str
    text: str


class Request(NamedTuple):
    """The text in the order that it is sent, and the tools."""

    blocks: tuple[Block, ...] = ()
    tools: tuple[SentTool, ...] = ()
    model: str | None = None


_ROLES = {"developer": "system", "model": "assistant"}


def parse_request(body: Record) -> Request:
    """A body in the shape of Anthropic's Messages, OpenAI's Responses or Chat, or Gemini."""
    tools = list(_tools(body.get("tools")))
    blocks: list[Block] = []
    for key in ("system", "instructions", "systemInstruction"):
        blocks += _blocks("system", body.get(key))
    for key in ("messages", "input", "contents"):
        if isinstance(body.get(key), str):
            blocks.append(Block("user", body[key]))
        for item in records_of(body.get(key)):
            role = text_of(item.get("role")) or "assistant"
            if item.get("type") == "additional_tools":
                tools += _tools(item.get("tools"))
            else:
                blocks += _blocks(_ROLES.get(role, role), item)
    return Request(tuple(blocks), tuple(tools), text_of(body.get("model")) or None)


def _blocks(role: str, value: object) -> Iterator[Block]:
    if isinstance(value, str):
        if value:
            yield Block(role, value)
    elif isinstance(value, list):
        for item in value:
            yield from _blocks(role, item)
    elif isinstance(value, dict):
        kind = text_of(value.get("type"))
        if kind.endswith(("_result", "_output", "_response")) or "functionResponse" in value:
            role = "tool"
        key = next(
            (k for k in ("text", "content", "parts", "output", "thinking") if k in value), None
        )
        if key is None:
            # A call, an image or something newer: nothing is dropped.
            yield Block(role, _json(value))
        else:
            yield from _blocks(role, value[key])
            yield from _blocks(role, value.get("tool_calls"))


def _tools(listed: object, namespace: str = "") -> Iterator[SentTool]:
    for tool in records_of(listed):
        about = record_of(tool.get("function")) or tool
        name = text_of(about.get("name") or tool.get("type"))
        description = text_of(about.get("description"))
        if "functionDeclarations" in tool:
            yield from _tools(tool["functionDeclarations"])
        elif tool.get("type") == "namespace":
            yield SentTool(name, description, _json(tool | {"tools": []}))
            yield from _tools(tool.get("tools"), name)
        else:
            yield SentTool(in_namespace(namespace, name), description, _json(tool))


def in_namespace(namespace: str, name: str) -> str:
    """A server's tool is known by its namespace too; a host's own is not."""
    if namespace.startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{name}"
    return name


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
