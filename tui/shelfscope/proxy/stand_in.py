"""Plays the model's API from a script. It forwards nothing, and keeps no credential."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from aiohttp import web

from shelfscope.base.jsontext import Record
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import Response
from shelfscope.prompts.wire import format_of, parse_request, write_response
from shelfscope.prompts.wire.values import loaded, new_id
from shelfscope.proxy.bodies import decoded
from shelfscope.proxy.capture import Capture, Recorder, is_turn
from shelfscope.proxy.forwarder import own_error, read_body

if TYPE_CHECKING:
    from shelfscope.proxy.server import Handler


class Received(NamedTuple):
    """One request for a turn. `raw` is its body as it came, and `path` has no query."""

    path: str
    user_agent: str
    raw: bytes
    body: Record
    request: Request


class Reply(NamedTuple):
    """An HTTP response that is ready to send."""

    status: int
    content_type: str
    body: bytes


def _encoded(received: Received, response: Response) -> Reply:
    wire, request = format_of(received.body, received.path), received.request
    response = response._replace(model=response.model or request.model or "")
    status = response.error.status if response.error else 200
    return Reply(status, *write_response(wire, response, request.is_streamed))


def stand_in(
    answer: Callable[[Received], Response | Reply | None], recorder: Recorder | None = None
) -> "Handler":
    """A handler that replies with what `answer` gives. None leaves the client waiting."""

    async def handle(http: web.BaseRequest) -> web.StreamResponse:
        capture = Capture(recorder, http)
        capture.request = await read_body(http)
        if http.path.endswith(("/count_tokens", ":countTokens")):
            return web.json_response({"input_tokens": 1, "totalTokens": 1})
        if not is_turn(http):
            status = 426 if "upgrade" in http.headers else 404
            return own_error(status, "the stand-in answers only requests for a model's turn")
        try:
            raw = decoded(capture.request, http.headers.get("content-encoding", ""))
        except ValueError as error:
            return own_error(400, str(error))
        body = loaded(raw.decode("utf-8", "replace"))
        if not isinstance(body, dict):
            return own_error(400, "the request's body is not a JSON object")
        agent = http.headers.get("user-agent", "")
        received = Received(http.path, agent, raw, body, parse_request(body, http.path))
        reply = answer(received)
        if reply is None:
            return await asyncio.Future()
        reply = reply if isinstance(reply, Reply) else _encoded(received, reply)
        headers = {"Content-Type": reply.content_type, "request-id": new_id("req")}
        capture.begin_response(reply.status, headers)
        capture.add(reply.body)
        capture.finish()
        return web.Response(status=reply.status, body=reply.body, headers=headers)

    return handle
