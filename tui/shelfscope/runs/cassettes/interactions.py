"""An interaction of a cassette as an exchange, whichever recorder wrote it."""

import base64
import contextlib
import json
import re
from datetime import UTC
from email.utils import parsedate_to_datetime
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from shelfscope.base.encoding import UTF8, to_text
from shelfscope.base.jsontext import MAX_DEPTH, Record, amount, pruned, record_of, text_of
from shelfscope.prompts.wire.values import loaded
from shelfscope.runs.bodies import decoded
from shelfscope.runs.exchange import Body, Exchange, StoredExchange
from shelfscope.runs.model import moment
from shelfscope.runs.recordings.scrubbing import without_values
from shelfscope.sources.cassette_files import GZIP_MAGIC

# The keys under which recorders keep a body. pydantic-ai's serializer writes `parsed_body`.
BODY_KEYS = ("parsed_body", "body", "content")

_CREDENTIAL_NAME = re.compile("(?i)auth|key|token|secret|passw|credential|cookie|sig")
# A shorter value is a placeholder, and hiding it would spoil ordinary words.
_MIN_CREDENTIAL_LENGTH = 12
# What a client adds to its base URL to ask for a turn.
_BELOW_BASE_URL = re.compile(
    r"/(chat/completions|responses|v1/messages|v1\w*/(projects|publishers|models)/.*)$"
)


class CassetteExchange(StoredExchange):
    """An exchange of a cassette. It keeps no header and no query, which may hold credentials.

    Raises ValueError, with the cause, if the address or a body cannot be read.
    """

    def __init__(self, interaction: Record) -> None:
        request = record_of(interaction.get("request"))
        response = record_of(interaction.get("response"))
        url = _address(request)
        credentials = _credentials(url, _headers(request))
        self._request = without_values(_body(request) or b"", credentials)
        answer = _body(response)
        is_streamed = "event-stream" in _headers(response).get("content-type", "")
        self._response = answer and without_values(answer, credentials, is_streamed)
        self.exchange = Exchange(
            time_ms=_time(_headers(response).get("date")) or _time(interaction.get("recorded_at")),
            method=text_of(request.get("method")).upper(),
            upstream=upstream_of(url),
            path=unquote(url.path),
            status=_status(response),
            content_type=_headers(response).get("content-type", ""),
        )

    def body(self) -> Body | None:
        value = loaded(to_text(self._request, UTF8))
        return Body(value) if isinstance(value, dict) else None

    def raw_request(self) -> bytes | None:
        return self._request

    def raw_response(self) -> bytes | None:
        return self._response


def upstream_of(url: SplitResult) -> str:
    """The base URL of an address, with no name, password or query. Empty if it has no host."""
    if not url.netloc:
        return ""
    below = _BELOW_BASE_URL.search(url.path)
    base_path = url.path[: below.start()] if below else ""
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{base_path}"


def _address(request: Record) -> SplitResult:
    try:
        return urlsplit(text_of(request.get("uri") or request.get("url")))
    except ValueError:
        # The library's own message may quote a password.
        raise ValueError("its address is not valid") from None


def _headers(message: Record) -> dict[str, str]:
    """The first value of each header, by its name in lower case."""
    headers = {}
    for name, value in record_of(message.get("headers")).items():
        while isinstance(value, list) and value:
            value = value[0]
        headers[name.lower()] = text_of(value)
    return headers


def _credentials(url: SplitResult, headers: dict[str, str]) -> set[str]:
    """The credentials that a request carried. An error's message may quote one."""
    named = [*headers.items(), *parse_qsl(url.query), ("password", unquote(url.password or ""))]
    values = (value for name, value in named if _CREDENTIAL_NAME.search(name))
    # A header may put a scheme, such as `Bearer`, before the credential.
    words = (word for value in values for word in value.split())
    return {word for word in words if len(word) >= _MIN_CREDENTIAL_LENGTH}


def _status(response: Record) -> int:
    status = response.get("status")
    code = record_of(status).get("code") or response.get("status_code") or response.get("code")
    return amount(code or status)


def _time(written: object) -> float | None:
    """A time as HTTP or ISO 8601 writes it, in Unix milliseconds."""
    with contextlib.suppress(ValueError, OverflowError):
        parsed = parsedate_to_datetime(text_of(written))
        written = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).isoformat()
    return moment(written)


def _body(message: Record) -> bytes | None:
    """The body of a request or a response, expanded. None if the cassette has none."""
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
        return None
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
