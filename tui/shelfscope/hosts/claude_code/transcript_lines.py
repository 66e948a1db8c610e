"""The fields of a transcript's line that the reader uses.

msgspec skips every other key. A `Raw` field stays undecoded until `decoded` is called on it.
"""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from shelfscope.base.jsontext import dig
from shelfscope.runs.record_lines import parse

_Count = Annotated[int, Meta(ge=0, lt=2**53)]
_ABSENT = Raw()


def decoded(raw: Raw) -> Any:
    """The value of a `Raw` field, or None if the line does not have the field."""
    return dig(parse(b'{"value":%b}' % raw), "value") if raw else None


class CacheCreation(Struct, gc=False):
    """Cache writes by lifetime."""

    ephemeral_5m_input_tokens: _Count = 0
    ephemeral_1h_input_tokens: _Count = 0


class Usage(Struct, gc=False):
    """The provider's token counts."""

    input_tokens: _Count = 0
    cache_creation_input_tokens: _Count = 0
    cache_read_input_tokens: _Count = 0
    cache_creation: CacheCreation | None = None
    output_tokens: _Count = 0


class ContentBlock(Struct, gc=False):
    """Text, reasoning, a tool call or a tool result."""

    type: str = ""
    id: str = ""
    name: str = ""
    input: Raw = _ABSENT
    tool_use_id: str = ""
    content: Raw = _ABSENT
    is_error: Any = False
    text: Raw = _ABSENT
    thinking: Raw = _ABSENT


class Message(Struct, gc=False):
    """A user's message, or one part of the model's."""

    model: str = ""
    id: str = ""
    content: list[ContentBlock] | str = ""
    stop_reason: str | None = None
    usage: Usage | None = None


class Attachment(Struct, rename="camel", gc=False):
    """Something that the host added to the conversation, such as a hook's output."""

    type: str = ""
    hook_name: str = ""
    content: Raw = _ABSENT
    stderr: Raw = _ABSENT
    blocking_error: Raw = _ABSENT


class ToolUseResult(Struct, rename="camel", gc=False):
    """The host's own copy of a tool's result."""

    agent_id: str = ""


class Line(Struct, rename="camel", gc=False):
    """Any line. Which fields it has depends on its `type`."""

    cwd: str = ""
    session_id: str = ""
    version: str = ""
    message: Message | None = None
    request_id: str | None = None
    type: str = ""
    uuid: str | None = None
    timestamp: str | None = None
    # A line that a fork or a resume copied names its origin in one of these.
    request_session_id: str | None = None
    forked_from: Any = None
    # `assistant` lines.
    request_ref: str = ""
    prompt_cache_requested: Any = None
    is_api_error_message: Any = False
    # `user` lines.
    tool_use_result: ToolUseResult | str | list[Any] | None = None
    tool_denial_kind: Any = None
    tool_call_ended: Any = None
    tool_input_invalid: Any = None
    is_meta: Any = False
    is_compact_summary: Any = False
    # Other lines.
    subtype: str = ""
    attachment: Attachment | None = None
    content: Raw = _ABSENT
    error: Any = None
    compact_metadata: Any = None
    microcompact_metadata: Any = None
    id: str = ""
    shape_hash: str = ""
    custom_title: str = ""
