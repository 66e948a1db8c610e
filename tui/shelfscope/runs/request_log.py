"""A saved request's body, or a log of requests with or without their responses. It is one run."""

import json
import os
from collections.abc import Callable, Sequence
from typing import Any

from shelfscope.base import files
from shelfscope.base.jsontext import Record, amount, dig, record_of, text_of
from shelfscope.prompts.request import SentTool
from shelfscope.prompts.request_rules import request_findings
from shelfscope.prompts.response import Response
from shelfscope.prompts.wire import WireFormat, format_of, parse_request, read_response
from shelfscope.runs.conversation import Conversation
from shelfscope.runs.draft import InMemory
from shelfscope.runs.jsonl import Reader
from shelfscope.runs.model import RecordedRequest, Turn, moment
from shelfscope.sources.request_files import REQUEST_KEY, request_in


def _path(record: Record) -> str:
    """The path of the request's URL, if the log has it."""
    places = (record, record_of(record.get("request")))
    urls = (text_of(place.get(key)) for place in places for key in ("url", "path"))
    return next(filter(None, urls), "").partition("?")[0]


def _response(record: Record, wire: WireFormat) -> Response | None:
    given = record.get("response", record.get("response_body"))
    if given is None:
        return None
    places = (record, record_of(given))
    status = max(amount(place.get(key)) for place in places for key in ("status", "status_code"))
    body = dig(given, "body") or dig(given, "body_raw") or given
    text = body if isinstance(body, str) else json.dumps(body)
    return read_response(wire, text.encode(errors="replace"), status or 200)


class RequestLog(Reader):
    """With one JSON object on each line."""

    source = "requests"
    is_from_any_agent = True

    def __init__(self) -> None:
        super().__init__()
        self._conversation: Conversation | None = None
        self._positions: list[Any] = []

    @staticmethod
    def recognises(record: Record) -> bool:
        return request_in(record) is not None

    def take(self, record: Record, line: bytes) -> None:
        self.add(record, self.at(), lambda pointer: self.line)

    def add(self, record: Record, at: Any, line_of: Callable[[str], int]) -> None:
        """`at` is where to fetch the record, and `line_of` gives the line of a JSON pointer."""
        body = request_in(record)
        if body is None:
            self.skip("(not a request)")
            return
        if self._conversation is None:
            run = self.draft(os.path.basename(self.file).partition(".json")[0])
            run.started = (moment(record.get("timestamp")) or 0) / 1000 or run.started
            self._conversation = Conversation(run, owns_history=True)
        wire = format_of(body, _path(record))
        request = wire.parse_request(body, _path(record))
        turn = Turn("", self.line, moment(record.get("timestamp")), request=len(self._positions))
        self._positions.append(at)
        self._conversation.add(turn, request, _response(record, wire))
        if not self.summary_only:
            self._conversation.report(
                finding._replace(file=self.file, line=line_of(finding.pointer or ""))
                for finding in request_findings(request, body, wire)
            )

    def raw(self, record: Record, body: Record) -> bytes:
        """The body's bytes. A log holds it as parsed JSON, so its spacing is lost."""
        return json.dumps(body, ensure_ascii=False).encode(errors="backslashreplace")

    def request(self, number: int) -> RecordedRequest | None:
        record = record_of(self.fetch([self._positions[number]])[0])
        body, path = request_in(record), _path(record)
        if body is None:
            return None
        return RecordedRequest(parse_request(body, path), raw=self.raw(record, body), path=path)

    def tools(self, number: int) -> Sequence[SentTool] | None:
        recorded = self.request(number)
        return recorded.request.tools or None if recorded else None


class RequestFile(RequestLog):
    """One JSON value for the whole file: a request, a pair, or an array of either."""

    @staticmethod
    def holds_requests(path: str) -> bool:
        """Raises Unreadable for a file that looks like a request, but is not valid JSON."""
        text = files.decode(files.read_bytes(path, files.MANIFEST_LIMIT))
        if not REQUEST_KEY.search(text):
            return False
        value = files.parse_json(text)[0]
        return any(map(request_in, value if isinstance(value, list) else [value]))

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        self.file, self._data = path, files.read_bytes(path, files.MANIFEST_LIMIT)
        text = files.decode(self._data)
        self._value = files.parse_json(text)[0]
        if isinstance(self._value, list):
            starts = files.json_children(text, files.json_start(text))
            for record, (_, start) in zip(self._value, starts, strict=True):
                self.line = files.line_at(text, start)
                self.add(record_of(record), InMemory(record), lambda pointer: self.line)
        else:
            self.line = 1
            self.add(self._value, InMemory(self._value), lambda at: files.line_of_pointer(text, at))
        progress(len(self._data))

    def raw(self, record: Record, body: Record) -> bytes:
        return self._data if body == self._value else super().raw(record, body)
