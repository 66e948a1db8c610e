"""The providers' wire formats: a module for each, all with the interface `WireFormat`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from shelfscope.base.encoding import UTF8, to_text
from shelfscope.base.jsontext import Record, dig, record_of, records_of, text_of
from shelfscope.base.text import clip
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.prompts.wire import anthropic, gemini, openai_chat, openai_responses
from shelfscope.prompts.wire.content import ContentReader
from shelfscope.prompts.wire.values import as_text, loaded


class WireFormat(Protocol):
    """One provider's HTTP shape. The functions that read accept any JSON, and never raise."""

    def matches_path(self, path: str) -> bool:
        """Whether a request to `path`, without its query, asks a model for a turn."""

    def matches_body(self, body: Record) -> bool:
        """Whether a request's body looks like this format."""

    def parse_request(self, body: Record, path: str, reader: ContentReader) -> Request:
        """The request in a body. `path` may be empty. Some formats name the model there."""

    def encode_request(self, request: Request) -> tuple[str, Record]:
        """The path below the SDK's base URL, and the body.

        Unknown blocks, and tools with no `input_schema`, are left out. To send a recorded request
        again exactly, use its original body.
        """

    def decode_response(self, body: Record) -> Response:
        """A whole response, apart from its error."""

    def encode_response(self, response: Response) -> Record:
        """A whole response. Missing ids and a missing stop reason are filled in."""

    def encode_error(self, error: ProviderError) -> Record:
        """The body of a failed request."""

    def join_stream(self, events: Sequence[Record]) -> Record:
        """The whole response that a stream, or the start of one, adds up to."""

    def split_stream(self, body: Record) -> Iterator[Record | str]:
        """The events that stream a response from `encode_response`."""


# In the order that they are tried on a body. Chat is last because it accepts any.
FORMATS: Mapping[str, WireFormat] = {
    "gemini": gemini,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "openai": openai_chat,
}


def is_turn(method: str, path: str) -> bool:
    """Whether a request to `path`, without its query, asks a model for a turn."""
    return method == "POST" and any(wire.matches_path(path) for wire in FORMATS.values())


def usual_format(model: str) -> str:
    """The name of the format that a model's own provider takes, for a record that has no body."""
    if "claude" in model:
        return "anthropic"
    if "gemini" in model:
        return "gemini"
    return "openai-responses"


def format_of(body: Record, path: str = "") -> WireFormat:
    """The format that a request's path names, or else the one that its body looks like."""
    by_path = (wire for wire in FORMATS.values() if wire.matches_path(path))
    return next(by_path, None) or next(wire for wire in FORMATS.values() if wire.matches_body(body))


def parse_request(body: Record, path: str = "", reader: ContentReader | None = None) -> Request:
    """A request in any of the formats. Give the same `reader` for requests that repeat messages."""
    return format_of(body, path).parse_request(body, path, reader or ContentReader())


def read_response(wire: WireFormat, data: bytes, status: int = 200) -> Response:
    """Decode an HTTP body: whole, streamed, cut off or an error."""
    text = to_text(data, UTF8)
    body, events = _body_and_events(wire, text)
    response = wire.decode_response(body)
    error = next(filter(None, (_error(event, status) for event in events)), None)
    if error is None and (status >= 400 or not events):
        error = ProviderError(status, "", clip(text.strip(), 2000) or "the response was empty")
    has_ended = re.search(r"data: ?\[DONE\]\s*$", text[-40:]) is not None
    return response._replace(error=error, has_ended=has_ended)


def whole_response(wire: WireFormat, data: bytes) -> Record:
    """A response's own JSON, as if it had not been streamed."""
    return _body_and_events(wire, to_text(data, UTF8))[0]


def _body_and_events(wire: WireFormat, text: str) -> tuple[Record, Sequence[Record]]:
    whole = loaded(text)
    if isinstance(whole, dict):
        return whole, [whole]
    # Unless it is asked for server-sent events, Gemini streams one JSON array.
    events = records_of(whole) or _events(text)
    return wire.join_stream(events), events


def write_response(wire: WireFormat, response: Response, is_streamed: bool) -> tuple[str, bytes]:
    """The content type and the HTTP body."""
    if response.error:
        return "application/json", json.dumps(wire.encode_error(response.error)).encode()
    body = wire.encode_response(response)
    if not is_streamed:
        return "application/json", json.dumps(body).encode()
    lines = []
    for event in wire.split_stream(body):
        if isinstance(event, dict) and "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
    return "text/event-stream", "".join(lines).encode()


def _events(stream: str) -> list[Record]:
    """The JSON objects in a stream of server-sent events."""
    events = re.sub(r"\r\n?", "\n", stream).split("\n\n")
    return records_of([loaded("\n".join(re.findall("(?m)^data:(.*)", event))) for event in events])


def _error(event: Record, status: int) -> ProviderError | None:
    error = event.get("error") or record_of(event.get("response")).get("error")
    # OpenRouter may put the error in a choice, and Groq in a field of its own.
    for place in (*records_of(event.get("choices")), record_of(event.get("x_groq"))):
        error = error or place.get("error")
    if not error and event.get("type") == "error":
        error = event
    if not error:
        return None
    fields = record_of(error)
    code = next(filter(None, (text_of(fields.get(key)) for key in ("code", "status", "type"))), "")
    if not code and isinstance(fields.get("code"), int):
        code = str(fields["code"])
    message = text_of(fields.get("message") or error) or code
    cause = _cause(dig(fields, "metadata", "raw"))
    if cause not in message:
        message += f": {cause}"
    return ProviderError(status, code, message)


def _cause(raw: object) -> str:
    """The message in an error that OpenRouter passes on from the provider behind it."""
    inner = loaded(raw) if isinstance(raw, str) else raw
    message = text_of(dig(inner, "error", "message")) or text_of(dig(inner, "message"))
    return clip((message or as_text(raw or "")).strip(), 2000)
