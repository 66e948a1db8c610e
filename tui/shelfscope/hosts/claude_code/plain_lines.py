"""The shape of a transcript's commonest lines, with only what a listing needs of them.

Decoding into these is several times as quick as into dicts. A line of any other shape is refused.
"""

from typing import Any, Literal

import msgspec


class Usage(msgspec.Struct, gc=False):
    """In the order of Tokens."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0


class Block(msgspec.Struct, gc=False):
    """A call, a result that is no error, or the model's words."""

    type: str
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    is_error: bool = False


class Message(msgspec.Struct, gc=False):
    """Its content is blocks, or what the user typed."""

    content: list[Block] | str
    id: str = ""
    model: str = ""
    usage: Usage | None = None


class Line(msgspec.Struct, rename="camel", gc=False):
    """Neither a copy, nor an error of the provider's."""

    type: Literal["user", "assistant"]
    uuid: str
    session_id: str
    timestamp: str
    message: Message
    request_id: str | None = None
    request_session_id: str | None = None
    forked_from: None = None
    is_api_error_message: bool = False


DECODER = msgspec.json.Decoder(Line)
