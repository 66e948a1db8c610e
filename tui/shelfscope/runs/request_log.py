"""Reads a saved request's body, or a log of requests with or without their responses."""

import json
import os
from collections.abc import Callable

from shelfscope.base import files
from shelfscope.base.encoding import decode
from shelfscope.base.jsontext import Record, amount, dig, record_of, text_of
from shelfscope.runs.draft import Draft, InMemory
from shelfscope.runs.exchange import Body, Exchange, StoredExchange, split_address
from shelfscope.runs.exchange_reader import ExchangeReader
from shelfscope.runs.model import moment
from shelfscope.sources.request_files import REQUEST_KEY, request_in

# These take a body like a turn's, and ask for no answer.
_NO_TURN_PATHS = ("/count_tokens", ":countTokens", "/input_tokens", "/embeddings", "/moderations")
# A Unix time in seconds stays below this for thousands of years.
_MOST_SECONDS = 1e11


def _exchange(record: Record) -> Exchange:
    """What a log's record says of its exchange, wherever such logs usually keep it."""
    request, response = record_of(record.get("request")), record_of(_response(record))
    urls = (text_of(place.get(key)) for place in (record, request) for key in ("url", "path"))
    statuses = (place.get(key) for place in (record, response) for key in ("status", "status_code"))
    upstream, path = split_address(next(filter(None, urls), ""))
    sent = _time_ms(request.get("timestamp")) or _time_ms(record.get("timestamp"))
    exchange = Exchange(
        time_ms=sent, upstream=upstream, path=path, status=max(map(amount, statuses))
    )
    answered = _time_ms(response.get("timestamp"))
    if sent and answered and answered >= sent:
        exchange.duration_ms = round(answered - sent, 3)
        # claude-trace notes when a stream starts, and writes its line when the stream has ended.
        logged = _time_ms(record.get("logged_at"))
        if "body_raw" in response and logged and logged >= answered:
            exchange.first_byte_ms = exchange.duration_ms
            exchange.duration_ms = round(logged - sent, 3)
    return exchange


def _time_ms(written: object) -> float | None:
    """A time in ISO 8601, or in Unix seconds or milliseconds."""
    if not isinstance(written, int | float):
        return moment(written)
    if not 0 < written < 1000 * _MOST_SECONDS:
        return None
    return written * 1000 if written < _MOST_SECONDS else written


def _response(record: Record) -> object:
    return record.get("response", record.get("response_body"))


def _response_body(record: Record) -> bytes | None:
    given = _response(record)
    if given is None:
        return None
    body = dig(given, "body") or dig(given, "body_raw") or given
    text = body if isinstance(body, str) else json.dumps(body)
    return text.encode(errors="replace")


class _LoggedExchange(StoredExchange):
    """An exchange of a log, whose record is fetched from the position `at` when it is needed."""

    def __init__(self, exchange: Exchange, log: "RequestLog", at: object) -> None:
        self.exchange = exchange
        self._log = log
        self._at = at

    def _record(self) -> Record:
        return record_of(self._log.fetch([self._at])[0])

    def body(self) -> Body | None:
        value = request_in(self._record())
        return None if value is None else Body(value)

    def raw_request(self) -> bytes | None:
        value = request_in(self._record())
        return None if value is None else self._log.raw(value)

    def raw_response(self) -> bytes | None:
        return _response_body(self._record())


class RequestLog(ExchangeReader):
    """A log with one JSON object on each line."""

    source = "requests"
    owns_history = True

    @staticmethod
    def recognises(record: Record) -> bool:
        return request_in(record) is not None

    def take(self, record: Record, line: bytes) -> None:
        self.add(record, self.at())

    def add(self, record: Record, at: object, line_of: Callable[[str], int] | None = None) -> None:
        """Add a record. `at` is where to fetch it, and `line_of` gives a JSON pointer's line."""
        body, exchange = request_in(record), _exchange(record)
        if body is None or exchange.path.endswith(_NO_TURN_PATHS):
            self.skip("(not a request)")
            return
        stored = _LoggedExchange(exchange, self, at)
        self.add_exchange(stored, Body(body), _response_body(record), line_of)

    def new_run(self, first: Exchange) -> Draft:
        """The first run has the file's name as its id, and each later one a number after that."""
        name = os.path.basename(self.file).partition(".json")[0]
        return self.draft(f"{name}-{len(self.drafts) + 1}" if self.drafts else name)

    def raw(self, body: Record) -> bytes:
        """The body's bytes. A log holds it as parsed JSON, so its spacing is lost."""
        return json.dumps(body, ensure_ascii=False).encode(errors="backslashreplace")


class RequestFile(RequestLog):
    """One JSON value for the whole file: a request, a pair, or an array of either."""

    @staticmethod
    def holds_requests(path: str) -> bool:
        """Raises Unreadable for a file that looks like a request, but is not valid JSON."""
        text = decode(files.read_bytes(path, files.MANIFEST_LIMIT))
        if not REQUEST_KEY.search(text):
            return False
        value = files.parse_json(text)[0]
        return any(map(request_in, value if isinstance(value, list) else [value]))

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        self.file, self._data = path, files.read_bytes(path, files.MANIFEST_LIMIT)
        text = decode(self._data)
        self._value = files.parse_json(text)[0]
        if isinstance(self._value, list):
            places = files.json_items(text, files.json_start(text))
            for record, (_, line) in zip(self._value, places, strict=True):
                self.line = line
                self.add(record_of(record), InMemory(record))
        else:
            self.line = 1
            self.add(self._value, InMemory(self._value), lambda at: files.line_of_pointer(text, at))
        progress(len(self._data))

    def raw(self, body: Record) -> bytes:
        return self._data if body == self._value else super().raw(body)
