"""Collects one exchange as it passes, and writes it to the recording without its credentials."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Mapping

from aiohttp import web

from shelfscope.base.log import log
from shelfscope.base.redaction import HIDDEN
from shelfscope.prompts.wire import FORMATS
from shelfscope.proxy.bodies import decoded
from shelfscope.runs.recordings.lines import Exchange
from shelfscope.runs.recordings.pieces import BODY_LIMIT
from shelfscope.runs.recordings.writer import RecordingWriter

_KEPT_HEADERS = (
    "user-agent", "anthropic-version", "anthropic-beta", "openai-beta",
    "x-claude-code-session-id", "session-id", "session_id", "x-session-affinity",
)  # fmt: skip
_CREDENTIAL = re.compile("auth|key|token|secret|cookie", re.IGNORECASE)
_SHORTEST_CREDENTIAL = 8


def is_turn(http: web.BaseRequest) -> bool:
    """Whether this asks a model for a turn. Only such requests are recorded."""
    return http.method == "POST" and any(wire.matches_path(http.path) for wire in FORMATS.values())


class Recorder:
    """`hosts` maps a pattern for a User-Agent to a host. `others` counts what was not a turn."""

    def __init__(self, writer: RecordingWriter, hosts: Mapping[str, str] | None = None) -> None:
        self.writer, self.hosts = writer, hosts or {}
        self.others = Counter[str]()


class Capture:
    """One request in flight. With no recorder, or if it is not a turn, nothing is written."""

    def __init__(self, recorder: Recorder | None, http: web.BaseRequest) -> None:
        if recorder and not is_turn(http):
            kind = "WebSocket" if "upgrade" in http.headers else http.method
            recorder.others[kind] += 1
        self._recorder, self._http = recorder if is_turn(http) else None, http
        self._began = time.monotonic()
        self._exchange = Exchange(time_ms=round(time.time() * 1000, 1), path=http.path)
        self._response, self._encoding = bytearray(), ""
        self.request: bytes | None = None

    def _elapsed_ms(self) -> float:
        return round((time.monotonic() - self._began) * 1000, 1)

    def begin_response(self, status: int, headers: Mapping[str, str]) -> None:
        self._exchange.status, self._exchange.content_type = status, headers.get("Content-Type", "")
        self._encoding = headers.get("Content-Encoding", "")

    def add(self, chunk: bytes) -> None:
        if self._exchange.first_byte_ms is None:
            self._exchange.first_byte_ms = self._elapsed_ms()
        if self._recorder and len(self._response) <= BODY_LIMIT:
            self._response += chunk

    def finish(self, broken: str = "") -> None:
        """Only the first call counts. It never raises, so that traffic goes on."""
        recorder, self._recorder = self._recorder, None
        if recorder is None or self.request is None:
            return
        exchange, headers = self._exchange, self._http.headers
        exchange.duration_ms, exchange.broken = self._elapsed_ms(), broken
        exchange.headers = kept_headers(headers.items())
        agent = headers.get("user-agent", "")
        exchange.host = next((h for p, h in recorder.hosts.items() if re.search(p, agent)), "")
        try:
            request = decoded(self.request, headers.get("content-encoding", ""))
            recorder.writer.add(exchange, request, self._stored_response())
        except ValueError as error:
            recorder.writer.lost[str(error)] += 1
        except Exception as error:
            log.exception("a request was not recorded")
            recorder.writer.lost[f"shelfscope failed with {type(error).__name__}"] += 1

    def _stored_response(self) -> bytes:
        try:
            body = decoded(bytes(self._response), self._encoding)
        except ValueError as error:
            self._exchange.broken = f"the response was passed on but not kept: {error}"
            return b""
        sent = (*self._http.headers.items(), *self._http.query.items())
        return without_credentials(body, self._exchange.status, sent)


def kept_headers(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The headers that a recording may hold."""
    return {name.lower(): value for name, value in headers if name.lower() in _KEPT_HEADERS}


def without_credentials(response: bytes, status: int, sent: Iterable[tuple[str, str]]) -> bytes:
    """An error may quote the key that it refuses. `sent` are the headers and the query."""
    for name, value in sent if status >= 400 or b'"error"' in response else ():
        secret = value.rpartition(" ")[2].encode(errors="replace")
        if _CREDENTIAL.search(name) and len(secret) >= _SHORTEST_CREDENTIAL:
            response = response.replace(secret, HIDDEN.encode())
    return response
