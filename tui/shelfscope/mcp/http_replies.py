"""What came back over HTTP for a call.

The SDK makes up a JSON-RPC error for a reply that holds none, such as a gateway's 504, and raises
it as it does the server's own. Only the reply itself tells the two apart.
"""

import contextlib
import json
from collections.abc import Iterator

import httpx2

_JSON, _EVENTS = "application/json", "text/event-stream"


class HttpReplies:
    """`hear` is the HTTP client's response hook. A call is known by its key, which it carries."""

    def __init__(self) -> None:
        self._unreadable: dict[str, str | None] = {}

    @contextlib.contextmanager
    def watching(self, key: str) -> Iterator[None]:
        self._unreadable[key] = None
        try:
            yield
        finally:
            del self._unreadable[key]

    def unreadable(self, key: str) -> str | None:
        """What the call got, if that was no answer of the server's."""
        return self._unreadable[key]

    async def hear(self, response: httpx2.Response) -> None:
        for key in [key for key in self._unreadable if key.encode() in response.request.content]:
            self._unreadable[key] = None
            if not await _is_answer(response):
                self._unreadable[key] = f"HTTP {response.status_code} {response.reason_phrase}"


async def _is_answer(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "").lower()
    if response.status_code == 200:
        return kind.startswith((_JSON, _EVENTS))
    if response.is_error and kind.startswith(_JSON):
        with contextlib.suppress(ValueError, AttributeError):
            return bool(json.loads(await response.aread()).get("jsonrpc"))
    return False
