"""Joins the loopback server to a Session: each HTTP request becomes a Flow."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import replace

from aiohttp import web

from shelfscope.proxy.flow import Flow, HttpRequest, HttpResponse, own_error
from shelfscope.proxy.session import Session
from shelfscope.proxy.upstreams import Upstreams
from shelfscope.runs.exchange import BODY_LIMIT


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
    """The request, with its whole body unless that is over the size limit."""
    if http.headers.get("expect", "").lower() == "100-continue" and http.transport:
        http.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    headers, query = tuple(http.headers.items()), tuple(http.query.items())
    request = HttpRequest(http.method, http.path, headers, query=query)
    chunks: deque[bytes] = deque()
    size = 0
    # A body of unknown length is read until it proves to be over the limit.
    while max(size, http.content_length or 0) <= BODY_LIMIT:
        chunk = await http.content.readany()
        if not chunk:
            return replace(request, body=b"".join(chunks))
        chunks.append(chunk)
        size += len(chunk)
    return replace(request, unread_body=_whole_body(chunks, http))


async def _whole_body(start: deque[bytes], http: web.BaseRequest) -> AsyncIterator[bytes]:
    """The chunks that were already read, and then the rest as it arrives."""
    while start:
        yield start.popleft()
    async for chunk in http.content.iter_any():
        yield chunk


def _whole_response(flow: Flow) -> HttpResponse:
    """What the client gets for a flow that was not streamed to it."""
    if flow.refusal:
        return own_error(403, flow.refusal.subject)
    if flow.broken or flow.response is None:
        return own_error(502, flow.broken)
    return flow.response
