"""A server on loopback that plays the model's API. It forwards nothing."""

import socketserver
import threading
from collections.abc import Callable
from functools import partial

from shelfscope.core.log import log
from shelfscope.prompts.answers import Answer, Received


class StandIn(socketserver.ThreadingTCPServer):
    """It listens at once, so a host can be started. Requests wait until `serve` is called."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._closing, self._is_serving = threading.Event(), False

    def serve(self, answer: Callable[[Received], Answer | None]) -> None:
        """`answer` is called on a thread for each request. None leaves the host waiting."""
        from shelfscope.hosts.stand_in_http import Handler

        self.RequestHandlerClass = partial(Handler, answer, self._closing)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        self._is_serving = True

    def handle_error(self, request: object, client_address: object) -> None:
        log.debug("a request to the stand-in broke off", exc_info=True)

    def server_close(self) -> None:
        self._closing.set()
        if self._is_serving:
            self.shutdown()
        super().server_close()
