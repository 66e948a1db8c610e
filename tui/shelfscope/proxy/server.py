"""An HTTP server on loopback that runs on a thread of its own, for clients that know its URL."""

import contextlib
import select
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, Self

from shelfscope.base.log import log
from shelfscope.proxy.access import after_token, is_foreign, token_for

if TYPE_CHECKING:
    from aiohttp import web

    Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

LONGEST_HEADER = 65_536
_POLL_SECONDS = 0.02


class LoopbackServer:
    """A server that listens at once, so a client can be started. Requests wait until `serve`.

    `url` ends with a secret token. A handler gets only the requests that are below `url`, with the
    token taken off their paths.
    """

    def __init__(self, port: int = 0) -> None:
        self._token = token_for(port)
        self._socket = socket.create_server(("127.0.0.1", port), backlog=128)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/{self._token}"
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None

    def serve(self, handler: "Handler", close: Callable[[], Awaitable[None]] | None = None) -> None:
        """Start answering requests with `handler`, on a new thread.

        A handler is cancelled when its client leaves, and when the server closes. `close` then
        runs on the server's thread.
        """
        import asyncio

        self._thread = threading.Thread(
            target=asyncio.run, args=(self._run(handler, close),), daemon=True
        )
        self._thread.start()

    def serve_on_demand(self, handler: "Handler", close: Callable[[], Awaitable[None]]) -> None:
        """Like `serve`, but aiohttp, which is slow to import, waits until a client connects."""

        def wait_and_serve() -> None:
            while not self._closing.is_set():
                if select.select([self._socket], [], [], _POLL_SECONDS)[0]:
                    import asyncio

                    asyncio.run(self._run(handler, close))

        self._thread = threading.Thread(target=wait_and_serve, daemon=True)
        self._thread.start()

    @contextlib.asynccontextmanager
    async def serving(self, handler: "Handler") -> AsyncIterator[None]:
        """Like `serve`, on the caller's own event loop."""
        from aiohttp import web

        # There is no access log, because a URL can hold a key.
        server = web.Server(
            self._guarded(handler),
            handler_cancellation=True,
            access_log=None,
            logger=log,
            auto_decompress=False,
            max_field_size=LONGEST_HEADER,
            max_line_size=LONGEST_HEADER,
        )
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, self._socket).start()
        try:
            yield
        finally:
            await runner.cleanup()

    def _guarded(self, handler: "Handler") -> "Handler":
        """The handler behind a check of who is asking."""
        from aiohttp import web
        from yarl import URL

        def refusal(status: int, message: str) -> web.Response:
            error = {"type": "api_error", "message": f"shelfscope: {message}"}
            return web.json_response({"type": "error", "error": error}, status=status)

        async def guarded(http: web.BaseRequest) -> web.StreamResponse:
            if is_foreign(http.headers.get("Host", ""), http.headers.get("Origin")):
                return refusal(403, "a request with a foreign Host or Origin is not served")
            whole_path, _, query = http.raw_path.partition("?")
            path = after_token(whole_path, self._token)
            if path is None:
                return refusal(404, "use a base URL that `record` set, with its whole path")
            inner = URL.build(path=path, query_string=query, encoded=True)
            return await handler(http.clone(rel_url=inner))

        return guarded

    async def _run(self, handler: "Handler", close: Callable[[], Awaitable[None]] | None) -> None:
        import asyncio

        async with self.serving(handler):
            await asyncio.to_thread(self._closing.wait)
        if close:
            await close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join()
        self._socket.close()
