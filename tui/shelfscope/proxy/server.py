"""An HTTP server on loopback that runs on a thread of its own."""

import contextlib
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, Self

from shelfscope.base.log import log

if TYPE_CHECKING:
    from aiohttp import web

    Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

LONGEST_HEADER = 65_536


class LoopbackServer:
    """It listens at once, so a client can be started. Requests wait until `serve` is called."""

    def __init__(self, port: int = 0) -> None:
        self._socket = socket.create_server(("127.0.0.1", port), backlog=128)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None

    def serve(self, handler: "Handler", close: Callable[[], Awaitable[None]] | None = None) -> None:
        """A handler is cancelled when its client leaves, and when the server closes.

        `close` then runs on the server's thread.
        """
        import asyncio

        self._thread = threading.Thread(
            target=asyncio.run, args=(self._run(handler, close),), daemon=True
        )
        self._thread.start()

    @contextlib.asynccontextmanager
    async def serving(self, handler: "Handler") -> AsyncIterator[None]:
        """Like `serve`, on the caller's own event loop."""
        from aiohttp import web

        # There is no access log, because a URL can hold a key.
        server = web.Server(
            handler,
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
