"""What a span means in each convention.

They are OpenTelemetry's GenAI attributes and events, OpenInference, OpenLLMetry, Logfire and the
Vercel AI SDK. Each is turned into messages in a provider's shape, which `wire` then parses.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from shelfscope.base.jsontext import Record, amount, dig, record_of, records_of, text_of
from shelfscope.prompts.response import Tokens
from shelfscope.prompts.wire import format_of
from shelfscope.runs.traces.otlp import Span, structured

EXPECTED = (
    "`gen_ai.operation.name`, `openinference.span.kind`, `llm.request.type`, `ai.operationId`, "
    "or Logfire's `request_data`"
)
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "completion")
# For each field of Tokens, the attributes that may hold it.
_USAGE = (
    "usage.input_tokens usage.prompt_tokens llm.token_count.prompt llm.usage.prompt_tokens "
    "ai.usage.inputTokens ai.usage.promptTokens",
    "usage.output_tokens usage.completion_tokens llm.token_count.completion "
    "llm.usage.completion_tokens ai.usage.outputTokens ai.usage.completionTokens",
    "usage.cache_read.input_tokens usage.cache_read_input_tokens usage.input_tokens.cached "
    "usage.details.cache_read_tokens usage.details.cache_read_input_tokens "
    "llm.token_count.prompt_details.cache_read ai.usage.cachedInputTokens",
    "usage.cache_write.input_tokens usage.cache_creation.input_tokens "
    "usage.cache_creation_input_tokens usage.details.cache_write_tokens "
    "usage.details.cache_creation_input_tokens llm.token_count.prompt_details.cache_write",
)
_STOP_REASONS = (
    "anthropic.message.stop_reason", "response.finish_reasons", "response.finish_reason",
    "response.stop_reason", "llm.finish_reason", "llm.response.finish_reason",
    "llm.response.stop_reason", "completion.0.finish_reason", "ai.response.finishReason",
)  # fmt: skip
_LIMIT_KEYS = (
    "max_completion_tokens", "max_output_tokens", "max_tokens", "maxOutputTokens", "maxTokens",
)  # fmt: skip


class Content(NamedTuple):
    """What a span holds of a request and its response. None means that it is not recorded."""

    system: Any = None
    messages: Any = None
    tools: Any = None
    output: Any = None


class ToolSpan(NamedTuple):
    """A tool's execution. `call_id` is empty if the convention does not record it."""

    call_id: str
    name: str
    args: Any
    result: Any
    has_failed: bool


def kind_of(span: Span) -> str:
    """`model`, `tool` or `agent`; else the span's own word for itself, which may be empty."""
    own = text_of(span.first("operation.name", "llm.request.type", "ai.operationId"))
    own = own or text_of(span.first("openinference.span.kind", "traceloop.span.kind")).lower()
    template = text_of(span.first("logfire.msg_template"))
    if own in (*_MODEL_OPERATIONS, "llm") or own.endswith((".doGenerate", ".doStream")):
        return "model"
    if own in ("execute_tool", "tool", "ai.toolCall") or template.startswith("Function:"):
        return "tool"
    if own in ("invoke_agent", "agent") or template.startswith("Agent run"):
        return "agent"
    if not own and span.first("tool.name"):
        return "tool"
    has_model = span.first("request.model", "request_data") and not span.first("agent.name")
    has_choice = any(event["event.name"] == "gen_ai.choice" for event in span.events)
    return "model" if not own and (has_model or has_choice) else own


def model_of(span: Span) -> str:
    """The model that was asked for."""
    named = span.first("request.model", "response.model", "llm.model_name", "ai.model.id")
    return text_of(named or dig(structured(span.first("request_data")), "model"))


def answering_model(span: Span) -> str:
    """The model that the response names, if that is recorded."""
    named = span.first("response.model", "ai.response.model")
    return text_of(named or _response_body(span).get("model"))


def _response_body(span: Span) -> Record:
    """The provider's whole response, which some conventions keep."""
    return record_of(structured(span.first("response", "output.value")))


def stop_reason(span: Span) -> str:
    """Why the answer ended, in the word of the provider or of the instrumentation."""
    body = _response_body(span)
    choices = [event for event in span.events if event["event.name"] == "gen_ai.choice"]
    choices += records_of(structured(span.first("events")))
    choices += records_of(structured(span.first("output.messages")))
    choices += records_of(body.get("choices") or body.get("candidates"))
    recorded = [
        dig(body, "incomplete_details", "reason"),
        *(structured(span.first(key)) for key in _STOP_REASONS),
        *(choice.get("finish_reason") or choice.get("finishReason") for choice in choices),
        body.get("stop_reason"),
    ]
    # There is a reason for each choice, and the first choice is the one that is read.
    reasons = (each[0] if isinstance(each, list) and each else each for each in recorded)
    return next(filter(None, map(text_of, reasons)), "")


def max_tokens(span: Span) -> int | None:
    """The request's limit on the length of its answer."""
    limits = [
        span.first("request.max_tokens", "ai.settings.maxOutputTokens", "ai.settings.maxTokens")
    ]
    for key in ("llm.invocation_parameters", "request_data", "response"):
        limits += map(record_of(structured(span.first(key))).get, _LIMIT_KEYS)
    return next(filter(None, (amount(structured(limit)) for limit in limits)), None)


def response_id(span: Span) -> str:
    """The provider's id for the response, if it is recorded."""
    output = structured(span.first("output.value"))
    inner = dig(output, "id") or dig(output, "llm_output", "id")
    return text_of(span.first("response.id", "ai.response.id") or inner)


def tokens_of(span: Span) -> Tokens:
    """The input count should include cached tokens, but some instrumentations leave them out."""
    sent, output, read, written = (amount(structured(span.first(*keys.split()))) for keys in _USAGE)
    usage = record_of(dig(structured(span.first("response_data")), "usage"))
    if usage and not sent:
        shape: Record = {"messages": []} if "prompt_tokens" in usage else {"system": ""}
        return format_of(shape).decode_response({"usage": usage}).tokens
    return Tokens(sent - read - written if sent >= read + written else sent, output, read, written)


def _genai(span: Span) -> Content:
    keys = ("system_instructions", "input.messages", "tool.definitions", "output.messages")
    return Content(*(structured(span.first(key)) for key in keys))


def _message(role: Any, content: Any, call_id: Any, calls: Sequence[Sequence[Any]]) -> Record:
    """A message in OpenAI's Chat shape. Each call is an id, a name and the arguments."""
    made = [{"id": id_, "function": {"name": name, "arguments": args}} for id_, name, args in calls]
    return {"role": role, "content": content, "tool_call_id": call_id, "tool_calls": made}


def _parts(content: Any) -> Any:
    """Some conventions write a list of typed parts as JSON text."""
    parts = records_of(structured(content))
    return parts if parts and all("type" in part for part in parts) else content


def _openinference(span: Span) -> Content:
    def message(fields: Record) -> Record:
        keys = ("tool_call.id", "tool_call.function.name", "tool_call.function.arguments")
        calls = [list(map(call.get, keys)) for call in span.listed("message.tool_calls", fields)]
        texts = [p.get("message_content.text") for p in span.listed("message.contents", fields)]
        content = fields.get("message.content") or [text for text in texts if text]
        call_id = fields.get("message.tool_call_id")
        return _message("tool" if call_id else fields.get("message.role"), content, call_id, calls)

    sent, output = (
        list(map(message, span.listed(f"llm.{n}_messages"))) for n in ("input", "output")
    )
    tools = [structured(tool.get("tool.json_schema")) for tool in span.listed("llm.tools")]
    tools = tools or dig(structured(span.first("llm.invocation_parameters")), "tools")
    return Content(None, sent or None, tools or None, output or None)


def _openllmetry(span: Span) -> Content:
    def message(fields: Record) -> Record:
        keys = ("id", "name", "arguments")
        calls = [list(map(call.get, keys)) for call in span.listed("tool_calls", fields)]
        content = _parts(fields.get("content"))
        # With Anthropic, the calls may be among the parts as well.
        is_repeated = any(part.get("type") == "tool_use" for part in records_of(content))
        call_id = fields.get("tool_call_id")
        return _message(fields.get("role"), content, call_id, [] if is_repeated else calls)

    sent, output = (list(map(message, span.listed(key))) for key in ("prompt", "completion"))
    tools = [
        {key: structured(value) if key != "description" else value for key, value in tool.items()}
        for tool in span.listed("llm.request.functions")
    ]
    whole = [structured(span.first(key)) for key in ("prompt", "completion")]
    return Content(None, sent or whole[0], tools or None, output or whole[1])


def _logfire(span: Span) -> Content:
    body, response = (record_of(structured(span.first(k))) for k in ("request_data", "response"))
    answer = dig(structured(span.first("response_data")), "message")
    return Content(
        body.get("system") or body.get("instructions") or response.get("instructions"),
        body.get("messages") or body.get("input") or structured(span.first("raw_input")),
        body.get("tools") or response.get("tools"),
        [answer] if answer else response.get("output"),
    )


def _events(span: Span) -> Content:
    sent, output = [], []
    for event in span.events + records_of(structured(span.first("events"))):
        name = text_of(event.get("event.name")).removeprefix("gen_ai.")
        if name == "choice":
            answer = structured(event.get("message"))
            output.append(answer if isinstance(answer, dict) else {"content": answer})
        elif name.endswith(".message"):
            fields = {key: event.get(key) for key in ("content", "id", "tool_calls")}
            sent.append(fields | {"role": name.removesuffix(".message")})
    return Content(None, sent or None, None, output or None)


def _vercel(span: Span) -> Content:
    def part(given: Record) -> Record:
        ids = {"id": given.get("toolCallId"), "name": given.get("toolName")}
        if given.get("type") == "tool-result":
            result = dig(given, "output", "value") or given.get("result")
            return ids | {"type": "tool_call_response", "response": result}
        args = given.get("input", given.get("args"))
        return ids | {"type": "tool_call", "arguments": args} if ids["id"] else given

    def message(role: Any, content: Any) -> Record:
        return {"role": role, "parts": list(map(part, records_of(content))) or content}

    prompt = records_of(structured(span.first("ai.prompt.messages")))
    listed = structured(span.first("ai.prompt.tools"))
    tools = [record_of(structured(tool)) for tool in listed] if isinstance(listed, list) else []
    answers = span.first("ai.response.text"), structured(span.first("ai.response.toolCalls"))
    return Content(
        None,
        [message(sent.get("role"), sent.get("content")) for sent in prompt] or None,
        [{k.replace("inputSchema", "parameters"): v for k, v in t.items()} for t in tools] or None,
        [message("assistant", answer) for answer in answers if answer] or None,
    )


_READERS: Sequence[Callable[[Span], Content]] = (
    _genai, _openinference, _openllmetry, _logfire, _events, _vercel,
)  # fmt: skip


def content_of(span: Span) -> Content:
    """Each field comes from the first convention that has it."""
    found = [read(span) for read in _READERS]
    sent = next((content for content in found if content.messages is not None), found[0])
    tools = next((content.tools for content in found if content.tools is not None), None)
    output = next((content.output for content in found if content.output is not None), None)
    return sent._replace(tools=tools, output=output)


def tool_of(span: Span) -> ToolSpan:
    """For a span whose kind is `tool`."""
    result = span.first(
        *("tool.call.result", "tool_response", "output.value", "traceloop.entity.output"),
        *("ai.toolCall.result", "output"),
    )
    # LangChain wraps the result in a message of its own.
    wrapped = record_of(dig(structured(result), "data"))
    wrapped = wrapped if "tool_call_id" in wrapped else {}
    call_id = span.first("tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
    return ToolSpan(
        text_of(call_id or wrapped.get("tool_call_id")),
        text_of(span.first("tool.name", "traceloop.entity.name", "ai.toolCall.name", "name")),
        span.first(
            *("tool.call.arguments", "tool_arguments", "input.value", "traceloop.entity.input"),
            *("ai.toolCall.args", "input"),
        ),
        wrapped.get("content", span.error if result is None else result),
        bool(span.error) or wrapped.get("status") == "error",
    )
