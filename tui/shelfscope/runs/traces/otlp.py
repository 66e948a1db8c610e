"""Reads the spans of an OTLP JSON file, and attaches their events and log records to them."""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from shelfscope.base.jsontext import Record, dig, record_of, records_of, text_of
from shelfscope.runs.traces.documents import read_documents

_FAILED = (2, "STATUS_CODE_ERROR")
_SIGNAL_KEY = re.compile('"resource(Spans|Logs)"')


def structured(value: Any) -> Any:
    """A value that is either structured already, or a string of JSON."""
    with contextlib.suppress(ValueError, RecursionError, TypeError):
        return json.loads(value)
    return value


@dataclass(eq=False)
class Span:
    """Attribute names lose their `gen_ai.` prefix. An event has its name under `event.name`."""

    trace: str
    id: str
    line: int
    start_ms: float
    end_ms: float
    attributes: Record
    scope: str = ""
    error: str = ""
    events: list[Record] = field(default_factory=list)
    parent_id: str = ""
    parent: "Span | None" = None

    def first(self, *keys: str) -> Any:
        """The value of the first of these attributes that the span has."""
        return next((self.attributes[k] for k in keys if self.attributes.get(k) is not None), None)

    def listed(self, prefix: str, attributes: Record | None = None) -> list[Record]:
        """A list that was flattened into attributes such as `prefix.0.role`."""
        items: dict[int, Record] = defaultdict(dict)
        for key, value in (self.attributes if attributes is None else attributes).items():
            if key.startswith(f"{prefix}."):
                index, _, rest = key[len(prefix) + 1 :].partition(".")
                if index.isdecimal() and len(index) < 9:
                    items[int(index)][rest] = value
        return [items[index] for index in sorted(items)]

    def ancestors(self) -> Iterator["Span"]:
        """Nearest first. A damaged file may have a cycle, so there is a limit."""
        span = self.parent
        for _ in range(100):
            if span is None:
                return
            yield span
            span = span.parent


def _value(wrapped: object) -> Any:
    for kind, value in record_of(wrapped).items():
        if kind == "arrayValue":
            return [_value(item) for item in records_of(dig(value, "values"))]
        if kind == "kvlistValue":
            return _pairs(dig(value, "values"))
        return _integer(value) if kind == "intValue" else value
    return None


def _integer(value: object) -> int:
    return int(str(value)) if re.fullmatch(r"-?[0-9]{1,30}", str(value)) else 0


def _pairs(pairs: object) -> Record:
    return {text_of(pair.get("key")): _value(pair.get("value")) for pair in records_of(pairs)}


def _attributes(raw: Record) -> Record:
    return {k.removeprefix("gen_ai."): v for k, v in _pairs(raw.get("attributes")).items()}


def _time_ms(raw: Record, *keys: str) -> float:
    return min(max(max(_integer(raw.get(key)) for key in keys) / 1e6, 0), 10**13)


def _event(raw: Record) -> Record:
    body = structured(_value(raw.get("body")))
    return (
        {"event.name": raw.get("eventName") or raw.get("name")} | _attributes(raw) | record_of(body)
    )


def _items(document: Record, signal: str, key: str) -> Iterator[tuple[str, Record]]:
    for resource in records_of(document.get(f"resource{signal}")):
        for scope in records_of(resource.get(f"scope{signal}")):
            for raw in records_of(scope.get(key)):
                yield text_of(dig(scope, "scope", "name")), raw


def _span(raw: Record, scope: str, line: int, fallback_id: str) -> Span:
    start, end = _time_ms(raw, "startTimeUnixNano"), _time_ms(raw, "endTimeUnixNano")
    ids = str(raw.get("traceId")), str(raw.get("spanId", fallback_id))
    span = Span(*ids, line, start, max(start, end), _attributes(raw), scope)
    span.parent_id = text_of(raw.get("parentSpanId"))
    span.events = list(map(_event, records_of(raw.get("events"))))
    if dig(raw, "status", "code") in _FAILED or "error.type" in span.attributes:
        thrown = (event.get("exception.message") for event in span.events)
        said = [dig(raw, "status", "message"), *thrown, span.first("error.type"), "it failed"]
        span.error = str(next(filter(None, said)))
    return span


def read_spans(data: bytes) -> tuple[list[Span], list[int]]:
    """The spans by their start, and the lines that are not JSON. Raises Unreadable."""
    documents = read_documents(data, _SIGNAL_KEY, "spanId")
    spans: dict[tuple[str, str], Span] = {}
    for line, document in documents.objects:
        for scope, raw in _items(document, "Spans", "spans"):
            span = _span(raw, scope, line, str(len(spans)))
            span.line = documents.id_lines.get(span.id, line)
            spans[span.trace, span.id] = span
    seen = set()
    for line, document in documents.objects:
        for scope, raw in _items(document, "Logs", "logRecords"):
            event, key = _event(raw), (str(raw.get("traceId")), str(raw.get("spanId")))
            # An exporter may write a batch twice.
            if (written := repr(raw)) in seen or not str(event["event.name"]).startswith("gen_ai."):
                continue
            seen.add(written)
            time_ms = _time_ms(raw, "timeUnixNano", "observedTimeUnixNano")
            owner = spans.setdefault(key, Span(*key, line, time_ms, time_ms, {}, scope))
            owner.events.append(event)
    for span in spans.values():
        span.parent = spans.get((span.trace, span.parent_id))
        for event in span.events:
            if str(event["event.name"]).startswith(("gen_ai.client.", "gen_ai.content.")):
                span.attributes = event | span.attributes
    return sorted(spans.values(), key=lambda span: span.start_ms), documents.bad_lines
