"""A server on loopback that plays the model's API. It forwards nothing.

Of a request's headers it keeps only the User-Agent, so no credential can be stored or printed.
"""

import json
import os
import socketserver
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from shelfscope.core.jsontext import Record, record_of
from shelfscope.core.log import log
from shelfscope.prompts.answers import Answer, encode

MOST_BYTES = 256 * 1024 * 1024


class Received(NamedTuple):
    """One request. `raw` is its body as it came."""

    path: str
    agent: str
    raw: bytes
    body: Record


class _Handler(BaseHTTPRequestHandler):
    server: "StandIn"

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
        answer = self.server.answer(Received(path, self.headers.get("user-agent", ""), raw, body))
        if answer is None:
            self.server.closing.wait()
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


class StandIn(socketserver.ThreadingTCPServer):
    """`answer` is called on a thread for each request.

    If it gives None, the host is left waiting.
    """

    daemon_threads = True

    def __init__(self, answer: Callable[[Received], Answer | None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.closing = answer, threading.Event()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        log.debug("a request to the stand-in broke off", exc_info=True)

    def server_close(self) -> None:
        self.closing.set()
        self.shutdown()
        super().server_close()
