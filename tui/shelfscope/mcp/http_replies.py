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
    """`hear` is the HTTP client's response hook. A call is known by its key, which it carries.

    `refusal` is the status and the words of the last error, until a post succeeds.
    """

    def __init__(self) -> None:
        self.refusal: tuple[int, str] | None = None
        self._unreadable: dict[str, str | None] = {}
        self._moved: dict[httpx2.URL, httpx2.URL] = {}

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

    async def aim(self, request: httpx2.Request) -> None:
        """Go straight to where the handshake was sent on, since a call is never sent on."""
        request.url = self._moved.get(request.url, request.url)

    async def hear(self, response: httpx2.Response) -> None:
        request, status = response.request, response.status_code
        said = f"HTTP {status} {response.reason_phrase}"
        if response.is_error and (request.method == "POST" or not self.refusal):
            self.refusal = status, said
        elif response.is_success and request.method == "POST":
            self.refusal = None
        keys = [key for key in self._unreadable if key.encode() in request.content]
        for key in keys:
            self._unreadable[key] = None if await _is_answer(response) else said
        if status in (307, 308) and keys:
            # The SDK would post the call again, and the server may have acted on this one.
            response.status_code = 303
        elif status in (307, 308):
            target = request.url.join(response.headers.get("location", ""))
            if (target.scheme, target.netloc) == (request.url.scheme, request.url.netloc):
                self._moved[request.url] = target


async def _is_answer(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "").lower()
    if response.status_code == 200:
        return kind.startswith((_JSON, _EVENTS))
    if response.is_error and kind.startswith(_JSON):
        with contextlib.suppress(ValueError, AttributeError):
            return bool(json.loads(await response.aread()).get("jsonrpc"))
    return False
