"""The stand-in's side of HTTP.

Of a request's headers it keeps only the User-Agent, so no credential can be stored or printed.
"""

import json
import os
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any

from shelfscope.core.jsontext import record_of
from shelfscope.prompts.answers import Answer, Received, encode

MOST_BYTES = 256 * 1024 * 1024


class Handler(BaseHTTPRequestHandler):
    """One request, which `answer` answers. If that gives None, it is held until `closing`."""

    def __init__(
        self,
        answer: Callable[[Received], Answer | None],
        closing: threading.Event,
        *connection: Any,
    ) -> None:
        self.answer, self.closing = answer, closing
        super().__init__(*connection)

    def log_message(self, format: str, *args: object) -> None:
        """A path can hold a key."""

    def _read_body(self) -> bytes:
        if self.headers.get("transfer-encoding", "").lower() != "chunked":
            return self.rfile.read(min(int(self.headers.get("content-length", 0)), MOST_BYTES))
        data = bytearray()
        while len(data) < MOST_BYTES:
            length = int(self.rfile.readline(64).partition(b";")[0], 16)
            data += self.rfile.read(min(length, MOST_BYTES) + 2)[:-2]
            if not length:
                break
        return bytes(data)

    def do_POST(self) -> None:
        try:
            raw = self._read_body()
            body = record_of(json.loads(raw))
        except (ValueError, RecursionError):
            self.send_error(400)
            return
        path = self.path.partition("?")[0]
        answer = self.answer(Received(path, self.headers.get("user-agent", ""), raw, body))
        if answer is None:
            self.closing.wait()
            return
        kind, data = encode(answer, path, body)
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.send_header("request-id", f"req_{os.urandom(12).hex()}")
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self) -> None:
        self.send_error(404)

    do_HEAD = do_GET
