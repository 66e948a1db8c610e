"""A Session: the one path that every request takes, through a plain list of addons."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Protocol
from urllib.parse import urlsplit

import aiohttp

from shelfscope.base.errors import AxError
from shelfscope.base.files import MIB
from shelfscope.proxy.flow import Flow, HttpRequest, HttpResponse, own_error, without_headers
from shelfscope.proxy.key_owners import misdirected_key
from shelfscope.proxy.outbound import Outbound, Unreachable
from shelfscope.runs.exchange import BODY_LIMIT
from shelfscope.runs.model import Answerer

HELD_LIMIT = 16 * MIB
# These describe one connection, not the message, so a proxy does not pass them on.
_HOP_BY_HOP = (
    "connection", "keep-alive", "proxy-connection", "proxy-authorization", "te", "trailer",
    "transfer-encoding", "upgrade", "host", "expect",
)  # fmt: skip
_CLIENT_LEFT = "the agent closed the connection before the response was complete"
_UPSTREAM_BROKE = "the provider's connection broke before the response was complete"


class Addon:
    """One step of a Session. An addon overrides the hooks that it needs.

    Requests go down the list of addons, and responses come back up it. `request` and `response`
    may raise an AxError to stop the flow, which then has that error as its `refusal`.
    """

    async def request(self, flow: Flow) -> None:
        """May edit the request, or answer it. Once it is answered, no later addon is asked."""

    async def response(self, flow: Flow) -> None:
        """Called before the client gets anything.

        A streamed response has only its status and headers by now. A held one is whole, unless
        `flow.broken` says why not; then `flow.response` may be None.
        """

    def done(self, flow: Flow) -> None:
        """Called once for every flow, however it ended, before the client sees its end."""

    async def settled(self) -> None:
        """Wait for any work that `done` began. The client does not see the end until then."""


class Client(Protocol):
    """Whoever gets a streamed response as it arrives."""

    async def begin(self, response: HttpResponse) -> None: ...

    async def write(self, chunk: bytes) -> None: ...


class Session:
    """Runs `addons` over each flow, and forwards through `outbound` what none of them answers.

    With no `outbound`, nothing is ever forwarded. `forwarded_as` is the `answered_by` of a flow
    that is forwarded. A Session prints nothing.
    """

    def __init__(
        self,
        addons: Sequence[Addon],
        outbound: Outbound | None = None,
        forwarded_as: Answerer = Answerer.PROVIDER,
    ) -> None:
        self.addons = addons
        self._outbound = outbound
        self._forwarded_as = forwarded_as

    async def run(self, flow: Flow, client: Client | None = None) -> Flow:
        """Take a flow to its end, and return it, or its last retry.

        An upstream's response is streamed to `client`, unless there is none or an addon holds the
        response. In every other case the caller finds the whole response on the flow.
        """
        await self._run_once(flow, client)
        # A body that was streamed through is gone, so it cannot be sent again.
        while flow.is_retried and not flow.request.unread_body:
            tries = flow.tries + 1
            flow = flow.copy()
            flow.tries = tries
            await self._run_once(flow, client)
        return flow

    async def aclose(self) -> None:
        if self._outbound:
            await self._outbound.aclose()

    async def _run_once(self, flow: Flow, client: Client | None) -> None:
        def finish() -> None:
            if flow.duration_ms is None:
                flow.duration_ms = flow.elapsed_ms()
                for addon in reversed(self.addons):
                    addon.done(flow)

        try:
            await self._request_hooks(flow)
            if flow.is_withheld:
                return
            if flow.response is None:
                flow.response = self._own_answer(flow)
            if flow.response is not None:
                await self._response_hooks(flow)
            elif client and not flow.is_held:
                await self._stream(flow, client, finish)
            else:
                await self._hold(flow)
                await self._response_hooks(flow)
        except AxError as error:
            flow.refusal = error
        except asyncio.CancelledError:
            flow.broken = _CLIENT_LEFT if client else "it was cancelled"
            raise
        finally:
            finish()
        await self._settled()

    async def _settled(self) -> None:
        for addon in self.addons:
            await addon.settled()

    async def _request_hooks(self, flow: Flow) -> None:
        for addon in self.addons:
            await addon.request(flow)
            if flow.response or flow.is_withheld:
                return

    async def _response_hooks(self, flow: Flow) -> None:
        for addon in reversed(self.addons):
            await addon.response(flow)

    def _own_answer(self, flow: Flow) -> HttpResponse | None:
        """Our response to a request that cannot be forwarded, or None if it can be."""
        if flow.request.header("upgrade").lower() == "websocket":
            # After this status, Codex uses plain HTTP at once.
            return own_error(426, "a WebSocket cannot be recorded; use HTTP")
        if self._outbound is None:
            return _offline_answer(flow.request)
        if flow.destination is None:
            return own_error(404, "use a base URL that `record` set, with its whole path")
        return None

    async def _send(self, flow: Flow) -> tuple[aiohttp.ClientResponse, HttpResponse]:
        """Forward the request, and wait for the response's headers. Raises Unreachable."""
        assert self._outbound and flow.destination
        request = flow.request
        flow.answered_by = self._forwarded_as
        # The time that an addon kept the request waiting is not the provider's.
        flow.start_clock()
        headers = without_headers(request.headers, _HOP_BY_HOP)
        host = urlsplit(flow.upstream).hostname or ""
        if why := misdirected_key(host, (*request.headers, *request.query)):
            raise Unreachable(why)
        body = request.unread_body or request.body
        try:
            incoming = await self._outbound.send(
                request.method, flow.destination.address, headers, body
            )
        except Unreachable:
            flow.is_unreachable = True
            raise
        passed_on = without_headers(incoming.headers.items(), _HOP_BY_HOP)
        flow.response = HttpResponse(incoming.status, passed_on, reason=incoming.reason)
        return incoming, flow.response

    async def _stream(self, flow: Flow, client: Client, finish: Callable[[], None]) -> None:
        """Forward the request, and pass each chunk of the response on as it arrives."""
        try:
            incoming, response = await self._send(flow)
            async with incoming:
                await self._response_hooks(flow)
                await client.begin(response)
                async for chunk in incoming.content.iter_any():
                    _keep(flow, response, chunk)
                    if incoming.content_length and incoming.content.at_eof():
                        # A turn that has ended must be on disk, so its last byte waits for that.
                        await client.write(chunk[:-1])
                        finish()
                        await self._settled()
                        chunk = chunk[-1:]
                    await client.write(chunk)
        except Unreachable as error:
            flow.broken = str(error)
        except ConnectionResetError:
            flow.broken = _CLIENT_LEFT
        except (aiohttp.ClientError, OSError):
            flow.broken = _UPSTREAM_BROKE

    async def _hold(self, flow: Flow) -> None:
        """Forward the request, and read the whole response."""
        try:
            async with asyncio.timeout(flow.timeout):
                incoming, response = await self._send(flow)
                async with incoming:
                    async for chunk in incoming.content.iter_any():
                        _keep(flow, response, chunk)
                        if len(response.body) > HELD_LIMIT:
                            response.body.clear()
                            flow.broken = f"the response is over {HELD_LIMIT // MIB} MiB"
                            return
                        if flow.on_progress:
                            flow.on_progress(response)
        except Unreachable as error:
            flow.broken = str(error)
        except TimeoutError:
            limit = f"within {flow.timeout:g} s (--timeout)" if flow.timeout else "in time"
            flow.broken = f"timeout: no whole answer came {limit}"
        except (aiohttp.ClientError, OSError):
            flow.broken = _UPSTREAM_BROKE


def _keep(flow: Flow, response: HttpResponse, chunk: bytes) -> None:
    """Add a chunk to the flow's copy of the response, which stops just past the size limit."""
    if flow.first_byte_ms is None:
        flow.first_byte_ms = flow.elapsed_ms()
    if len(response.body) <= BODY_LIMIT:
        response.body += chunk


def _offline_answer(request: HttpRequest) -> HttpResponse:
    """The response to a request that no addon answered, when there is nowhere to forward it."""
    if request.path.endswith(("/count_tokens", ":countTokens")):
        return HttpResponse.of_json(200, {"input_tokens": 1, "totalTokens": 1})
    return own_error(404, "the stand-in answers only requests for a model's turn")
