"""Passes each request to its upstream, and the response back as it arrives."""

from collections.abc import Mapping

import aiohttp
from aiohttp import web

from shelfscope.proxy.capture import Capture, Recorder
from shelfscope.proxy.outbound import Outbound, Unreachable
from shelfscope.proxy.upstreams import Upstreams

# These describe one connection, not the message.
_HOP_BY_HOP = {
    "connection", "keep-alive", "proxy-connection", "proxy-authorization", "te", "trailer",
    "transfer-encoding", "upgrade", "host", "expect",
}  # fmt: skip
CLIENT_LEFT = "the agent closed the connection before the response was complete"


def end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    """The headers that a proxy passes on, with any repeats."""
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]


def own_error(status: int, message: str) -> web.Response:
    """An error of ours, in a shape that every provider's SDK prints."""
    error = {"type": "api_error", "message": f"shelfscope: {message}"}
    return web.json_response({"type": "error", "error": error}, status=status)


async def read_body(http: web.BaseRequest) -> bytes:
    """The request's body, still in its Content-Encoding."""
    if http.headers.get("expect", "").lower() == "100-continue" and http.transport:
        http.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    return await http.content.read()


class Forwarder:
    """The server's handler for live traffic."""

    def __init__(self, upstreams: Upstreams, outbound: Outbound, recorder: Recorder) -> None:
        self._upstreams, self._outbound, self._recorder = upstreams, outbound, recorder

    async def __call__(self, http: web.BaseRequest) -> web.StreamResponse:
        address = self._upstreams.resolve(http.raw_path, {name.lower() for name in http.headers})
        if address is None:
            self._recorder.others["no prefix"] += 1
            return own_error(404, "use a base URL that `record` set, with its whole path")
        capture = Capture(self._recorder, http)
        if http.headers.get("upgrade", "").lower() == "websocket":
            # After this status, Codex uses plain HTTP at once.
            return own_error(426, "a WebSocket cannot be recorded; use HTTP")
        try:
            capture.request = await read_body(http)
            sent = self._outbound.send(
                http.method, address, end_to_end(http.headers), capture.request
            )
            async with await sent as upstream:
                return await self.relay(http, upstream, capture)
        except Unreachable as error:
            capture.finish(str(error))
            return own_error(502, str(error))
        finally:
            capture.finish(CLIENT_LEFT)

    async def relay(
        self, http: web.BaseRequest, upstream: aiohttp.ClientResponse, capture: Capture
    ) -> web.StreamResponse:
        headers = end_to_end(upstream.headers)
        response = web.StreamResponse(
            status=upstream.status, reason=upstream.reason, headers=headers
        )
        capture.begin_response(upstream.status, upstream.headers)
        try:
            await response.prepare(http)
            async for chunk in upstream.content.iter_any():
                capture.add(chunk)
                if upstream.content_length and upstream.content.at_eof():
                    # This chunk ends the response, and a turn that has ended must be on disk.
                    capture.finish()
                await response.write(chunk)
            capture.finish()
        except ConnectionResetError:
            capture.finish(CLIENT_LEFT)
        except (aiohttp.ClientError, OSError):
            capture.finish("the provider's connection broke before the response was complete")
            # A clean end would tell the client that the response is whole.
            if http.transport:
                http.transport.close()
        return response
