"""An interaction of a cassette as an exchange, whichever recorder wrote it."""

import base64
import contextlib
import json
import re
from datetime import UTC
from urllib.parse import unquote

from shelfscope.base.encoding import UTF8, to_text
from shelfscope.base.jsontext import MAX_DEPTH, Record, amount, pruned, record_of, text_of
from shelfscope.base.secrets.credentials import credentials_in
from shelfscope.prompts.wire import format_of, is_turn, parse_request
from shelfscope.prompts.wire.values import loaded
from shelfscope.runs.bodies import decoded
from shelfscope.runs.exchange import Body, Exchange, StoredExchange, split_address
from shelfscope.runs.model import moment
from shelfscope.runs.recordings.scrubbing import without_values
from shelfscope.sources.cassette_files import GZIP_MAGIC
from shelfscope.sources.request_files import request_in

# The keys under which recorders keep a body. pydantic-ai's serializer writes `parsed_body`.
BODY_KEYS = ("parsed_body", "body", "content")

_CREATED = re.compile(rb'"created(?:_at)?": ?(1\d{9})\b')
_OTHER_ANSWER = re.compile(rb'"embedding"\s*:|^\s*\{\s*"input_tokens"\s*:\s*\d+\s*[,}]')


class CassetteExchange(StoredExchange):
    """An exchange of a cassette. It keeps no header and no query, which may hold credentials.

    `damage` says what could not be read of it, if anything.
    """

    def __init__(self, interaction: Record) -> None:
        request = record_of(interaction.get("request"))
        response = record_of(interaction.get("response"))
        address = text_of(request.get("uri") or request.get("url"))
        upstream, path = split_address(address)
        credentials = credentials_in(_headers(request).items(), address if path else "")
        self.damage = ""
        if not _status(response) or response.keys().isdisjoint(BODY_KEYS):
            self.damage, response = "its response is missing or cut short", {}
        answer = self._readable_body(response)
        is_whole = answer.lstrip().startswith((b"{", b"["))
        self._request = without_values(self._readable_body(request), credentials)
        # A recorder that could not follow a stream leaves its body empty.
        is_recorded = bool(answer) or _status(response) >= 400
        self._response = without_values(answer, credentials, not is_whole) if is_recorded else None
        headers = _headers(response)
        usual_type = "application/json" if is_whole else "text/event-stream"
        self.exchange = Exchange(
            time_ms=_time(headers.get("date"))
            or _time(interaction.get("recorded_at"))
            or _time_of_creation(answer),
            method=text_of(request.get("method")).upper(),
            upstream=upstream,
            path=self._usual_path(unquote(path)),
            status=_status(response),
            content_type=headers.get("content-type") or usual_type,
        )

    def _readable_body(self, message: Record) -> bytes:
        try:
            return _body(message)
        except ValueError as error:
            self.damage = str(error)
            return b""

    def _usual_path(self, path: str) -> str:
        """For a turn whose own path does not tell its format, the path that does."""
        is_redacted = not path.startswith("/")
        if not (is_redacted or path.endswith("/invoke")):
            return path
        body = request_in(to_text(self._request, UTF8), depth=0)
        if body is None or _OTHER_ANSWER.search(self._response or b""):
            return path
        # Bedrock takes the bodies of many models at one path, and Anthropic's is the one we read.
        if is_redacted or "anthropic_version" in body:
            return "/" + format_of(body).encode_request(parse_request(body))[0].lstrip("/")
        return path

    def asks_for_a_turn(self) -> bool:
        """Whether it asks a model for a turn, in one of the wire formats."""
        if not is_turn(self.exchange.method, self.exchange.path):
            return False
        # Many other services have paths that end so, as do the threads of OpenAI's assistants.
        if self.exchange.path.endswith("/messages"):
            return b'"messages"' in self._request or self.exchange.path.endswith("/v1/messages")
        return True

    def body(self) -> Body | None:
        value = loaded(to_text(self._request, UTF8))
        return Body(value) if isinstance(value, dict) else None

    def raw_request(self) -> bytes | None:
        return self._request

    def raw_response(self) -> bytes | None:
        return self._response


def _headers(message: Record) -> dict[str, str]:
    """The first value of each header, by its name in lower case."""
    headers = {}
    for name, value in record_of(message.get("headers")).items():
        while isinstance(value, list) and value:
            value = value[0]
        headers[name.lower()] = text_of(value)
    return headers


def _status(response: Record) -> int:
    status = response.get("status")
    code = record_of(status).get("code") or response.get("status_code") or response.get("code")
    return amount(code or status)


def _time(written: object) -> float | None:
    """A time as HTTP or ISO 8601 writes it, in Unix milliseconds."""
    # It is slow to load, and most listings have no cassette.
    from email.utils import parsedate_to_datetime

    with contextlib.suppress(ValueError, OverflowError):
        parsed = parsedate_to_datetime(text_of(written))
        written = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).isoformat()
    return moment(written)


def _time_of_creation(answer: bytes) -> float | None:
    """The time that OpenAI's formats give in a response, for a cassette with no Date header."""
    created = _CREATED.search(answer)
    return int(created[1]) * 1000 if created else None


def _body(message: Record) -> bytes:
    """The body of a request or a response, expanded. Raises ValueError with the cause."""
    if message.get("parsed_body") is not None:
        return _as_bytes(message["parsed_body"])
    body = message.get("body", message.get("content"))
    if isinstance(body, dict) and body.get("base64_string"):
        try:
            body = base64.b64decode(text_of(body["base64_string"]))
        except ValueError:
            raise ValueError("a body is not valid base64") from None
    elif isinstance(body, dict) and body.keys() & {"string", "base64_string", "encoding"}:
        body = body.get("string")
    if body is None:
        return b""
    return _expanded(_as_bytes(body), _headers(message).get("content-encoding", ""))


def _as_bytes(body: object) -> bytes:
    if isinstance(body, bytes):
        return body
    if not isinstance(body, str):
        body = json.dumps(pruned(body, MAX_DEPTH), ensure_ascii=False, default=_binary_as_text)
    return body.encode(errors="backslashreplace")


def _binary_as_text(value: bytes) -> str:
    return base64.b64encode(value).decode()


def _expanded(body: bytes, encoding: str) -> bytes:
    """Some recorders expand a body and keep its header, and some remove only the header."""
    if body.startswith(GZIP_MAGIC):
        return decoded(body, "gzip")
    is_plain_text = to_text(body, UTF8).encode() == body.removeprefix(b"\xef\xbb\xbf")
    return body if is_plain_text else decoded(body, encoding)
