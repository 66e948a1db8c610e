"""What an agent sends for one turn, in one shape for every provider. `wire` parses it."""

from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import Any, NamedTuple

from shelfscope.base.jsontext import Record

# The text of a reasoning block that the provider sent only in encrypted form.
HIDDEN_REASONING = "[hidden reasoning]"


class BlockKind(StrEnum):
    """What a block holds. Anything else, such as a PDF or a new type of block, is `unknown`."""

    TEXT = "text"
    REASONING = "reasoning"
    TOOL_CALL = "tool call"
    TOOL_RESULT = "tool result"
    IMAGE = "image"
    UNKNOWN = "unknown"
    # It stands for a message, or a part of one, that only a damaged line of a recording held.
    GAP = "gap"


class Block(NamedTuple):
    """One piece of a prompt or of a response.

    A tool result with several pieces gives a block for each, all with the same `call_id`.
    """

    # `system`, `user`, `assistant` or `tool`.
    role: str
    # For a call, the tool's name and its arguments. For an image or a file, a short label.
    text: str
    kind: BlockKind = BlockKind.TEXT
    # The JSON pointer to the block in the body.
    pointer: str = ""
    # The index of its message in the body, or None for a separate system prompt.
    message: int | None = None
    call_id: str = ""
    tool: str = ""
    is_error: bool = False
    # The lifetime that a cache mark on this block asks for, such as "5m".
    cache_mark: str = ""
    # What the model does not read as text: base64 data, a URL, or a reasoning signature.
    data: str = ""
    media_type: str = ""
    # The estimated cost of an image or a file.
    media_tokens: int = 0
    # Whether this is a call that the provider runs, so that the agent owes it no result.
    is_hosted: bool = False

    @property
    def arguments(self) -> str:
        """A call's arguments as the model wrote them, which is usually JSON."""
        return self.text.removeprefix(f"{self.tool} ")

    @property
    def content(self) -> tuple[str, str, str, str]:
        """What to compare between requests. It ignores the position and the cache mark."""
        return self.role, self.kind, self.text, self.data


class SentTool(NamedTuple):
    """A tool definition. `text` is all of it as compact JSON, without its cache mark.

    `input_schema` is None unless it is a plain function: a tool that the provider runs has none,
    and nor has a namespace, whose tools follow it as definitions of their own.
    """

    name: str
    description: str
    text: str
    input_schema: Record | None = None
    pointer: str = ""
    cache_mark: str = ""
    is_deferred: bool = False
    is_namespace: bool = False


class Request(NamedTuple):
    """The blocks in the order that they are sent, the tools, and the settings."""

    blocks: tuple[Block, ...] = ()
    tools: tuple[SentTool, ...] = ()
    model: str | None = None
    # The part of the body that affects caching, such as `thinking` and `tool_choice`.
    settings: Mapping[str, Any] = MappingProxyType({})
    # If this is set, the provider holds the earlier blocks, and `blocks` has only the new ones.
    previous_response_id: str | None = None
    is_streamed: bool = False
    max_tokens: int | None = None
    # The id of a conversation that the provider holds, and puts before `blocks`.
    conversation: str | None = None


def in_namespace(namespace: str, name: str) -> str:
    """A tool's full name. Only an MCP server's namespace is part of it."""
    if namespace.startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{name}"
    return name
