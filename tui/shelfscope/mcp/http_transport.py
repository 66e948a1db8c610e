"""The two HTTP transports, with OAuth for a server that asks for it."""

import contextlib
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx2
from mcp.client.oauth import BrowserAuth, FileOAuthStore
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from shelfscope.core.own_folders import in_state
from shelfscope.mcp.http_replies import HttpReplies
from shelfscope.mcp.launch import Launch
from shelfscope.mcp.stdio import MESSAGE_LIMIT


def _oauth(launch: Launch, on_sign_in: Callable[[str], None]) -> httpx2.Auth | None:
    """OAuth, unless `headers` authenticate. The SDK makes the token file private to the user."""
    if "authorization" in map(str.lower, launch.headers):
        return None

    async def open_url(url: str) -> None:
        on_sign_in(url)
        # Opening the browser may block, and this event loop must receive its redirect.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    folder = in_state("oauth")
    store = FileOAuthStore(folder, encryption_key=None)
    return BrowserAuth("shelfscope", store=store, open_url=open_url).for_server(launch.url)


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
            auth=_oauth(launch, on_sign_in),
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
