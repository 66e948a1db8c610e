"""The two HTTP transports."""

import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from shelfscope.mcp.http_replies import HttpReplies
from shelfscope.mcp.launch import Launch
from shelfscope.mcp.sign_in import authentication
from shelfscope.mcp.stdio import MESSAGE_LIMIT


@contextlib.asynccontextmanager
async def over_http(
    launch: Launch,
    is_sse: bool,
    timeout: float,
    replies: HttpReplies,
    on_sign_in: Callable[[str], None],
) -> AsyncIterator[Any]:
    """Streamable HTTP, or the older SSE transport. `timeout` is for connecting, in seconds."""

    def client(*_: object, **__: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=launch.headers,
            auth=authentication(launch, on_sign_in),
            timeout=httpx2.Timeout(timeout, read=None),
            event_hooks={"request": [replies.on_request], "response": [replies.on_response]},
        )

    if is_sse:
        async with sse_client(
            launch.url, httpx_client_factory=client, max_sse_event_size=MESSAGE_LIMIT
        ) as streams:
            yield streams
    else:
        async with (
            client() as http,
            streamable_http_client(
                launch.url, http_client=http, max_sse_event_size=MESSAGE_LIMIT
            ) as streams,
        ):
            yield streams
