"""Plays the model's API from a script. It forwards nothing, and keeps no credential."""

import asyncio
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from aiohttp import web

from shelfscope.core.jsontext import Record
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import Response
from shelfscope.prompts.wire import format_of, write_response
from shelfscope.prompts.wire.values import loaded

if TYPE_CHECKING:
    from shelfscope.proxy.server import Handler


class Received(NamedTuple):
    """One request for a turn. `raw` is its body as it came, and `path` has no query."""

    path: str
    user_agent: str
    raw: bytes
    body: Record
    request: Request


def stand_in(answer: Callable[[Received], Response | None]) -> "Handler":
    """A handler that replies with what `answer` gives. None leaves the client waiting."""

    async def handle(http: web.BaseRequest) -> web.StreamResponse:
        if http.method != "POST":
            return web.Response(status=404)
        raw = await http.content.read()
        body = loaded(raw.decode("utf-8", "replace"))
        if not isinstance(body, dict):
            return web.Response(status=400)
        if http.path.endswith(("/count_tokens", ":countTokens")):
            return web.json_response({"input_tokens": 1, "totalTokens": 1})
        wire = format_of(body, http.path)
        request = wire.parse_request(body, http.path)
        response = answer(
            Received(http.path, http.headers.get("user-agent", ""), raw, body, request)
        )
        if response is None:
            return await asyncio.Future()
        response = response._replace(model=response.model or request.model or "")
        content_type, data = write_response(wire, response, request.is_streamed)
        return web.Response(
            status=response.error.status if response.error else 200,
            body=data,
            content_type=content_type,
            headers={"request-id": f"req_{os.urandom(12).hex()}"},
        )

    return handle
