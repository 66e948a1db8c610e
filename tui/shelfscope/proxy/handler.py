"""Joins the loopback server to a Session: each HTTP request becomes a Flow."""

import asyncio

from aiohttp import web

from shelfscope.proxy.flow import Flow, HttpRequest, HttpResponse, own_error
from shelfscope.proxy.session import Session
from shelfscope.proxy.upstreams import Upstreams


class SessionHandler:
    """The server's handler. `upstreams` says where each request is bound."""

    def __init__(self, session: Session, upstreams: Upstreams | None = None) -> None:
        self._session = session
        self._upstreams = upstreams

    async def __call__(self, http: web.BaseRequest) -> web.StreamResponse:
        flow = Flow(await _read_request(http))
        if self._upstreams:
            header_names = {name.lower() for name in http.headers}
            flow.destination = self._upstreams.resolve(http.raw_path, header_names)
        client = _HttpClient(http)
        flow = await self._session.run(flow, client)
        if client.stream is not None:
            if flow.broken and http.transport:
                # A clean end would tell the client that the response is whole.
                http.transport.close()
            return client.stream
        if flow.is_withheld:
            # This waits until the client leaves or the server closes.
            await asyncio.Future()
        response = _whole_response(flow)
        return web.Response(
            status=response.status,
            reason=response.reason,
            headers=response.headers,
            body=bytes(response.body),
        )


class _HttpClient:
    """The connection that a request came on. `stream` is set once a streamed response begins."""

    def __init__(self, http: web.BaseRequest) -> None:
        self._http = http
        self.stream: web.StreamResponse | None = None

    async def begin(self, response: HttpResponse) -> None:
        self.stream = web.StreamResponse(
            status=response.status, reason=response.reason, headers=response.headers
        )
        await self.stream.prepare(self._http)

    async def write(self, chunk: bytes) -> None:
        assert self.stream is not None
        await self.stream.write(chunk)


async def _read_request(http: web.BaseRequest) -> HttpRequest:
    if http.headers.get("expect", "").lower() == "100-continue" and http.transport:
        http.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = await http.content.read()
    return HttpRequest(
        http.method, http.path, tuple(http.headers.items()), body, tuple(http.query.items())
    )


def _whole_response(flow: Flow) -> HttpResponse:
    """What the client gets for a flow that was not streamed to it."""
    if flow.refusal:
        return own_error(403, flow.refusal.subject)
    if flow.broken or flow.response is None:
        return own_error(502, flow.broken)
    return flow.response
