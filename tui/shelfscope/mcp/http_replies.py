"""Records the HTTP responses to calls.

The SDK invents a JSON-RPC error for a reply that has none, such as a gateway's 504, and raises
it like an error from the server. Only the reply itself tells the two apart.
"""

import contextlib
import json
from collections.abc import Iterator

import httpx2

_JSON, _EVENTS = "application/json", "text/event-stream"


class HttpReplies:
    """Event hooks for the HTTP client. A call is recognised by the idempotency key in its body.

    `last_error` is the status code and status line of the last HTTP error, until a POST succeeds.
    """

    def __init__(self) -> None:
        self.last_error: tuple[int, str] | None = None
        self._unreadable: dict[str, str | None] = {}
        self._redirects: dict[httpx2.URL, httpx2.URL] = {}

    @contextlib.contextmanager
    def watching(self, key: str) -> Iterator[None]:
        self._unreadable[key] = None
        try:
            yield
        finally:
            del self._unreadable[key]

    def unreadable(self, key: str) -> str | None:
        """The status line of the call's response, if that response was not JSON-RPC."""
        return self._unreadable[key]

    async def on_request(self, request: httpx2.Request) -> None:
        """Reuse the handshake's redirect, because a call's own redirect is never followed."""
        request.url = self._redirects.get(request.url, request.url)

    async def on_response(self, response: httpx2.Response) -> None:
        request, status = response.request, response.status_code
        status_line = f"HTTP {status} {response.reason_phrase}"
        if response.is_error and (request.method == "POST" or not self.last_error):
            self.last_error = status, status_line
        elif response.is_success and request.method == "POST":
            self.last_error = None
        keys = [key for key in self._unreadable if key.encode() in request.content]
        for key in keys:
            self._unreadable[key] = None if await _is_json_rpc(response) else status_line
        if status in (307, 308) and keys:
            # The SDK would post the call again, and the server may have acted on this one.
            response.status_code = 303
        elif status in (307, 308):
            target = request.url.join(response.headers.get("location", ""))
            if (target.scheme, target.netloc) == (request.url.scheme, request.url.netloc):
                self._redirects[request.url] = target


async def _is_json_rpc(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "").lower()
    if response.status_code == 200:
        return kind.startswith((_JSON, _EVENTS))
    if response.is_error and kind.startswith(_JSON):
        with contextlib.suppress(ValueError, AttributeError):
            return bool(json.loads(await response.aread()).get("jsonrpc"))
    return False
