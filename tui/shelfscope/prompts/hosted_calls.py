"""Tells a call that the provider runs from one that the agent must run and answer."""

from shelfscope.base.jsontext import Record, text_of

_HOSTED_TYPES = (
    # Anthropic's Messages API.
    "server_tool_use",
    "mcp_tool_use",
    # OpenAI's Responses API, and the providers that copy it.
    "web_search_call",
    "x_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
    # OpenTelemetry's GenAI conventions.
    "server_tool_call",
)


def is_hosted_call(part: Record) -> bool:
    """Whether `part`, a call in any wire format, is one that the provider runs."""
    if text_of(part.get("type")) in _HOSTED_TYPES:
        return True
    # Either side can run a tool search or a shell, so these calls say which did.
    environment = part.get("environment")
    is_in_container = isinstance(environment, dict) and "container_id" in environment
    return part.get("execution") == "server" or is_in_container
