"""OpenTelemetry's GenAI spans, in OTLP JSON: one document, or one per line."""

import contextlib
import itertools
import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from shelfscope.core.jsontext import Record, dig, record_of, records_of, text_of
from shelfscope.prompts.request import SentTool
from shelfscope.prompts.response import Tokens
from shelfscope.prompts.wire import parse_request
from shelfscope.runs.draft import Draft, InMemory, RecordedResult, amount, parsed_arguments, size_of
from shelfscope.runs.jsonl import Reader, parse
from shelfscope.runs.model import CallResult, EventKind, RecordedRequest, Turn
from shelfscope.sources.files import MANIFEST_LIMIT, decode, parse_json, read_bytes

_MODEL_CALLS = ("chat", "text_completion", "generate_content")
_FAILED = (2, "STATUS_CODE_ERROR")


class _Span(NamedTuple):
    raw: Record
    line: int
    start_ms: float
    attributes: Record

    def structured(self, key: str) -> Any:
        """An attribute whose value is either structured, or a string of JSON."""
        value = self.attributes.get(key)
        with contextlib.suppress(ValueError, RecursionError, TypeError):
            return json.loads(value)  # type: ignore[arg-type]
        return value

    @property
    def operation(self) -> str:
        return text_of(self.attributes.get("operation.name"))

    @property
    def has_failed(self) -> bool:
        return dig(self.raw, "status", "code") in _FAILED or "error.type" in self.attributes


def _value(wrapped: object) -> Any:
    for kind, value in record_of(wrapped).items():
        if kind == "arrayValue":
            return [_value(item) for item in records_of(dig(value, "values"))]
        if kind == "kvlistValue":
            return _attributes(dig(value, "values"))
        return _integer(value) if kind == "intValue" else value
    return None


def _integer(value: object) -> int:
    return int(str(value)) if re.fullmatch(r"-?[0-9]{1,30}", str(value)) else 0


def _attributes(pairs: object) -> Record:
    return {text_of(pair.get("key")): _value(pair.get("value")) for pair in records_of(pairs)}


class Telemetry(Reader):
    """One run per conversation, or else per trace. An agent started by a tool gets its own run."""

    source = "opentelemetry"

    @staticmethod
    def recognises_start(start: bytes) -> bool:
        return b'"resourceSpans"' in start

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        """Spans are written as they end, not as they start, so the file is always read whole."""
        self.file, data = path, read_bytes(path, 16 * MANIFEST_LIMIT)
        whole = parse(data)
        documents = (
            [(1, whole)]
            if whole
            else [(n, parse(line)) for n, line in enumerate(data.split(b"\n"), 1)]
        )
        if not any(document for _, document in documents):
            parse_json(decode(data))
        spans: dict[Any, Any] = {}
        for line, document in documents:
            for resource in records_of(dig(document, "resourceSpans")):
                for raw in (
                    s
                    for scope in records_of(resource.get("scopeSpans"))
                    for s in records_of(scope.get("spans"))
                ):
                    attributes = {
                        k.removeprefix("gen_ai."): v
                        for k, v in _attributes(raw.get("attributes")).items()
                    }
                    start_ms = min(max(_integer(raw.get("startTimeUnixNano")) / 1e6, 0), 10**13)
                    spans[str(raw.get("traceId")), str(raw.get("spanId", len(spans)))] = _Span(
                        raw, line, start_ms, attributes
                    )
        self._spans = spans
        self._conversations = {
            key[0]: s.attributes["conversation.id"]
            for key, s in reversed(spans.items())
            if text_of(s.attributes.get("conversation.id"))
        }
        for span in sorted(spans.values(), key=lambda span: span.start_ms):
            if span.operation in _MODEL_CALLS:
                self._model_call(self._run_of(span), span)
            elif span.operation == "execute_tool":
                self._tool_call(self._run_of(span), span)
            elif span.operation != "invoke_agent":
                self.passed_over[span.operation or "(other span)"] += 1
        progress(len(data))

    def _with_ancestors(self, span: _Span) -> list[_Span]:
        chain = [span]
        while len(chain) < 100:
            parent = self._spans.get(
                (str(span.raw.get("traceId")), str(chain[-1].raw.get("parentSpanId")))
            )
            if parent is None:
                break
            chain.append(parent)
        return chain

    def _run_of(self, span: _Span) -> Draft:
        chain, trace = self._with_ancestors(span), str(span.raw.get("traceId"))
        own = next(filter(None, (text_of(s.attributes.get("conversation.id")) for s in chain)), "")
        run_id, facts = own or self._conversations.get(trace, trace), {}
        for agent, above in itertools.pairwise(chain):
            if agent.operation == "invoke_agent" and above.operation == "execute_tool":
                parent = self._run_of(above).id
                run_id = str(agent.raw.get("spanId")) if run_id == parent else run_id
                facts = {
                    "parent": parent,
                    "parent_call": text_of(above.attributes.get("tool.call.id")),
                }
                break
        if run_id not in self.drafts:
            self.draft(run_id).started = span.start_ms / 1000
            self.drafts[run_id].facts |= facts
        return self.drafts[run_id]

    def _model_call(self, run: Draft, span: _Span) -> None:
        attributes, messages = span.attributes, records_of(span.structured("input.messages"))
        answered = max(
            (n for n, m in enumerate(messages) if m.get("role") == "assistant"), default=-1
        )
        for message in messages[answered + 1 :]:
            for part in records_of(message.get("parts")):
                call_id = text_of(part.get("id"))
                is_waiting = (
                    call_id not in run.call_index or not run.calls[run.call_index[call_id]].answered
                )
                if part.get("type") == "tool_call_response" and is_waiting:
                    value = part.get("response", part.get("result"))
                    run.add_result(
                        call_id, RecordedResult(InMemory(value), span.line, size=size_of(value))
                    )
                elif message.get("role") == "user":
                    run.add_text(EventKind.USER, span.line, text_of(part.get("content")))
        read = amount(attributes.get("usage.cache_read.input_tokens"))
        written = amount(
            attributes.get(
                "usage.cache_write.input_tokens",
                attributes.get("usage.cache_creation.input_tokens"),
            )
        )
        fresh = max(amount(attributes.get("usage.input_tokens")) - read - written, 0)
        used = Tokens(fresh, amount(attributes.get("usage.output_tokens")), read, written)
        model = text_of(attributes.get("request.model") or attributes.get("response.model"))
        run.add_turn(Turn("", span.line, span.start_ms, model, used, span))
        for message in records_of(span.structured("output.messages")):
            for part in records_of(message.get("parts")):
                if part.get("type") == "tool_call":
                    self._add_call(
                        run, span, text_of(part.get("id")), part.get("name"), part.get("arguments")
                    )
                else:
                    kind = (
                        EventKind.REASONING
                        if part.get("type") == "reasoning"
                        else EventKind.ASSISTANT
                    )
                    run.add_text(kind, span.line, text_of(part.get("content")))
        if span.has_failed:
            run.add_text(
                EventKind.ERROR,
                span.line,
                str(dig(span.raw, "status", "message") or attributes.get("error.type")),
            )

    def _add_call(self, run: Draft, span: _Span, call_id: str, name: object, args: object) -> None:
        args = parsed_arguments(args)
        run.add_call(call_id, text_of(name), args, InMemory(args), span.line, span.start_ms)

    def _tool_call(self, run: Draft, span: _Span) -> None:
        call_id = text_of(span.attributes.get("tool.call.id")) or str(span.raw.get("spanId"))
        if call_id not in run.call_index:
            self._add_call(
                run,
                span,
                call_id,
                span.attributes.get("tool.name"),
                span.attributes.get("tool.call.arguments"),
            )
        value = span.attributes.get("tool.call.result", dig(span.raw, "status", "message"))
        result = CallResult.FAILED if span.has_failed else CallResult.OK
        took_ms = max(_integer(span.raw.get("endTimeUnixNano")) / 1e6 - span.start_ms, 0)
        run.add_result(
            call_id,
            RecordedResult(
                InMemory(value), span.line, result, size_of(value), took_ms=round(took_ms, 3)
            ),
        )

    def facts(self, draft: Draft) -> dict[str, Any]:
        return {"requests": lambda turns: [_request(turn) for turn in turns], "tools_at": _tools}


def _tools(turn: Turn) -> Sequence[SentTool] | None:
    defined = turn.request.structured("tool.definitions")
    return None if defined is None else parse_request({"tools": defined}).tools


def _request(turn: Turn) -> RecordedRequest | None:
    keys = {
        "system": "system_instructions",
        "messages": "input.messages",
        "tools": "tool.definitions",
    }
    body = {ours: turn.request.structured(key) for ours, key in keys.items()}
    missing = [
        f"the {ours}".replace("system", "system prompt") for ours in keys if body[ours] is None
    ]
    if len(missing) == len(keys):
        return None
    return RecordedRequest(parse_request(body)._replace(model=turn.model), ", ".join(missing))
