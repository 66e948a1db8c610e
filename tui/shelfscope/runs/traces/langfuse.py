"""Reads the observations of a Langfuse export as spans in OpenTelemetry's GenAI conventions.

The export may come from the web page, the API or an SDK, which writes its keys in snake case.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from shelfscope.base.jsontext import Record, amount, dig, record_of, records_of, text_of
from shelfscope.runs.model import moment
from shelfscope.runs.traces.conventions import content_of, kind_of, model_of, tokens_of
from shelfscope.runs.traces.documents import read_documents
from shelfscope.runs.traces.otlp import Span, structured

_OWN_KEY = re.compile('"(traceId|trace_id|observations)"')
_OPERATIONS = {"GENERATION": "chat", "TOOL": "execute_tool", "AGENT": "invoke_agent"}
_VERCEL_REQUEST = re.compile(r"ai\.\w+\.do(Generate|Stream)")
_CACHE_READ = re.compile("cache_read|cached")
_CACHE_WRITE = re.compile("^(?!.*ephemeral).*cache_(creation|write)")


def observations_in(document: Record) -> Iterator[Record]:
    """The observations of a trace, or of a page of the API, or the one that `document` is."""
    for item in records_of(document.get("data")) or [document]:
        # The web page lists them twice, and only the outer list has their inputs and outputs.
        listed = item.get("observations") or dig(item, "trace", "observations")
        for observation in records_of(listed) or [item]:
            fields = {_camel_case(key): value for key, value in observation.items()}
            if text_of(fields.get("type")).isupper() and fields.keys() >= {"id", "startTime"}:
                fields["traceId"] = fields.get("traceId") or item.get("id")
                yield fields


def _camel_case(key: str) -> str:
    return re.sub("_([a-z])", lambda letter: letter[1].upper(), key)


def read_observations(data: bytes) -> tuple[list[Span], list[int]]:
    """The spans by their start, and the lines that are not JSON. Raises Unreadable."""
    documents = read_documents(data, _OWN_KEY, "id")
    spans: dict[tuple[str, str], Span] = {}
    for line, document in documents.objects:
        for observation in observations_in(document):
            span = _span(observation, documents.id_lines.get(str(observation["id"]), line))
            spans[span.trace, span.id] = span
    for span in spans.values():
        span.parent = spans.get((span.trace, span.parent_id))
    for span in [span for span in spans.values() if kind_of(span) == "model"]:
        # People also mark the function around a request as a generation.
        for above in takewhile(lambda above: kind_of(above) != "tool", span.ancestors()):
            if kind_of(above) == "model" and not (model_of(above) and any(tokens_of(above))):
                above.attributes["operation.name"] = "generation"
    return sorted(spans.values(), key=lambda span: span.start_ms), documents.bad_lines


def _span(observation: Record, line: int) -> Span:
    start = moment(observation["startTime"]) or 0
    end = max(start, moment(observation.get("endTime")) or 0)
    metadata = record_of(structured(observation.get("metadata")))
    # An observation that came in as a span keeps its attributes, which say more than Langfuse does.
    attributes = record_of(structured(metadata.get("attributes")))
    kept = {key.removeprefix("gen_ai."): value for key, value in attributes.items()}
    span = Span(str(observation["traceId"]), str(observation["id"]), line, start, end, kept)
    span.scope = text_of(dig(metadata, "scope", "name"))
    span.parent_id = text_of(observation.get("parentObservationId"))
    if observation.get("level") == "ERROR":
        span.error = text_of(observation.get("statusMessage")) or "it failed"
    operation = _OPERATIONS.get(observation["type"], observation["type"].lower())
    if _VERCEL_REQUEST.fullmatch(text_of(observation.get("name"))):
        # An export may leave the attributes out.
        kept.setdefault("ai.operationId", observation["name"])
    if text_of(kept.get("ai.operationId")):
        # The Vercel AI SDK's own word tells a request from the loop around it.
        operation = kept["ai.operationId"]
    elif kind_of(span) == "tool":
        operation = "execute_tool"
    kept["operation.name"] = operation
    if kind_of(span) == "model":
        span.attributes = _of_generation(observation, span) | kept
    elif kind_of(span) == "tool":
        span.attributes = _of_tool(observation) | kept
    return span


def _of_tool(observation: Record) -> Record:
    result = observation.get("output")
    # LangChain gives the message that it makes of the result.
    message = record_of(structured(result))
    return {
        "name": observation.get("name"),
        "input": observation.get("input"),
        "output": message.get("content") if "tool_call_id" in message else result,
        "tool.id": message.get("tool_call_id"),
    }


def _of_generation(observation: Record, span: Span) -> Record:
    """The attributes that Langfuse's fields give, for what the span's own do not record."""
    parameters = record_of(structured(observation.get("modelParameters")))
    attributes = {
        "request.model": observation.get("model") or observation.get("providedModelName"),
        "llm.invocation_parameters": parameters,
        "llm.finish_reason": parameters.get("finishReason"),
    }
    if not any(tokens_of(span)):
        attributes |= _usage(observation)
    recorded = content_of(span)
    given, answer = structured(observation.get("input")), observation.get("output")
    if "ai.operationId" in span.attributes:
        return attributes | _of_vercel(given, answer, observation)
    if recorded.messages is None and given is not None:
        attributes |= _request(given)
    if recorded.output is None and answer is not None:
        attributes["output.messages"] = _answer(answer)
        attributes["output.value"] = answer
    return attributes


def _of_vercel(given: Any, answer: Any, observation: Record) -> Record:
    """The attributes that Langfuse takes out of a span of the Vercel AI SDK."""
    fields = record_of(structured(answer))
    calls = fields.get("tool_calls") or fields.get("toolCalls") or structured(answer)
    has_calls = any("toolCallId" in call for call in records_of(structured(calls)))
    tools = dig(given, "tools") or dig(structured(observation.get("metadata")), "tools")
    return {
        "ai.prompt.messages": dig(given, "messages") or given,
        "ai.prompt.tools": tools,
        "ai.response.text": fields.get("content", fields.get("text")) if has_calls else answer,
        "ai.response.toolCalls": calls if has_calls else None,
    }


def _usage(observation: Record) -> Record:
    """Langfuse splits the usage into kinds that add up to the total, but not every SDK does."""
    details = record_of(structured(observation.get("usageDetails")))
    details = details or record_of(observation.get("usage"))
    counts = {key: amount(value) for key, value in details.items() if "cost" not in key.lower()}

    def first(pattern: str | re.Pattern[str]) -> int:
        return next((n for key, n in counts.items() if n and re.search(pattern, key)), 0)

    sent = first("^(input|input_tokens|prompt_?[tT]okens)$")
    output = first("^(output|output_tokens|completion_?[tT]okens)$")
    read, written = first(_CACHE_READ), first(_CACHE_WRITE)
    if not any(counts.values()):
        sent = amount(observation.get("inputUsage") or observation.get("promptTokens"))
        output = amount(observation.get("outputUsage") or observation.get("completionTokens"))
    elif first("^total") != sent + output:
        sent += read + written + first("^input_audio")
        output += first("^output_reasoning") + first("^output_audio")
    return {
        "usage.input_tokens": sent,
        "usage.output_tokens": output,
        "usage.cache_read.input_tokens": read,
        "usage.cache_write.input_tokens": written,
    }


def _request(given: Any) -> Record:
    """An input is a request's body, its list of messages, one message, or any other value."""
    body = record_of(given)
    messages = body.get("messages") or body.get("contents") or body.get("input") or given
    tools = body.get("tools")
    if isinstance(messages, list):
        # LangChain's handler appends each tool's definition to the messages.
        tools = tools or [m["content"] for m in messages if _is_definition(m)] or None
        messages = [message for message in messages if not _is_definition(message)]
    elif "role" in body:
        messages = [body]
    system = body.get("system") or body.get("instructions")
    return {"system_instructions": system, "input.messages": messages, "tool.definitions": tools}


def _is_definition(message: object) -> bool:
    fields = record_of(message)
    is_result = fields.get("role") != "tool" or "tool_call_id" in fields
    content = record_of(fields.get("content"))
    return not is_result and bool(content.keys() & {"function", "input_schema", "parameters"})


def _answer(answer: Any) -> list[Any]:
    """An output is a response's body, a message, a list of items, or the answer's text."""
    value = structured(answer)
    fields = record_of(value)
    if choices := records_of(fields.get("choices") or fields.get("candidates")):
        return [choices[0].get("message") or choices[0].get("content")]
    items = records_of(fields.get("output") or value)
    if items and all(item.keys() & {"role", "type"} for item in items):
        return items
    if fields.keys() & {"role", "tool_calls"} or fields.get("type") == "function_call":
        return [fields]
    return [{"role": "assistant", "content": answer}]
