"""An exchange is one request to a model and its response, as a recording or a log holds it."""

import re
from abc import ABC, abstractmethod
from typing import NamedTuple
from urllib.parse import urlsplit
from uuid import uuid4

from msgspec import Struct, field

from shelfscope.base.files import MANIFEST_LIMIT
from shelfscope.base.jsontext import Record
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.prompts.wire import WireFormat, read_response

# A larger body is passed on, but not kept.
BODY_LIMIT = MANIFEST_LIMIT
# What a client adds to its base URL to ask for a turn.
_BELOW_BASE_URL = re.compile(
    r"/(chat/completions|responses|v1/messages|v1\w*/(projects|publishers|models)/.*)$"
)


class TriedTurn(Struct, frozen=True):
    """The recorded turn that a trial sent again, and whether its request was changed first."""

    run: str
    turn: int
    is_changed: bool = False
    # The cap that this sample's output limit was lowered to keep under, if it was lowered.
    lowered_for: str = ""


class Exchange(Struct, kw_only=True):
    """All that is known of a finished exchange, apart from its two bodies.

    A recording stores these fields by name, so add only fields that have a default.
    """

    id: str = field(default_factory=lambda: str(uuid4()))
    # When the request came, in Unix milliseconds.
    time_ms: float | None = None
    method: str = "POST"
    # The base URL that the request went to, or would have gone to. It has no credential.
    upstream: str = ""
    # The path that the client asked for. It has no query, because that may hold a key.
    path: str = ""
    # One of the values of `Answerer`, or empty if the record does not say.
    answered_by: str = ""
    # Only those of the request's headers that are known to hold no credential.
    headers: dict[str, str] = {}
    # The name of the host that sent it, if one did.
    host: str = ""
    # The response's status, or 0 if none came.
    status: int = 0
    content_type: str = ""
    first_byte_ms: float | None = None
    duration_ms: float | None = None
    # Why the exchange did not finish, if it did not.
    broken: str = ""
    # Set if this is a sample of a recorded turn.
    tried: TriedTurn | None = None


class Body(NamedTuple):
    """A request's body as JSON.

    Requests that repeat a message may share its object, so copy whatever you change. If it
    `has_gaps`, a damaged line held some of it, and `wire.content.gap_item` stands in for that.
    """

    value: Record
    has_gaps: bool = False


class StoredExchange(ABC):
    """An exchange in a file. Its bodies are put together only when they are asked for."""

    exchange: Exchange

    @abstractmethod
    def body(self) -> Body | None:
        """The request's body, or None if it is not a JSON object."""

    @abstractmethod
    def raw_request(self) -> bytes | None:
        """The request's body as it was sent, or None if some of it is lost."""

    @abstractmethod
    def raw_response(self) -> bytes | None:
        """The response's body, or None if it was not recorded."""


def split_address(address: str) -> tuple[str, str]:
    """The `upstream` and the `path` of a URL. Neither has its name, password or query."""
    try:
        url = urlsplit(address)
    except ValueError:
        return "", ""
    if not url.netloc:
        return "", url.path
    below = _BELOW_BASE_URL.search(url.path)
    base_path = url.path[: below.start()] if below else ""
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{base_path}", url.path


def response_of(exchange: Exchange, wire: WireFormat, data: bytes) -> Response:
    """The response in the body `data`. If it broke off, it has an error that says so."""
    response = read_response(wire, data, exchange.status or 200)
    # A client may leave once it has the last event, so a broken connection alone is no error.
    is_cut_off = not (response.stop_reason or response.has_ended) and exchange.status < 400
    if exchange.broken and is_cut_off:
        return response._replace(error=ProviderError(exchange.status, "", exchange.broken))
    if is_cut_off and not response.error and "event-stream" in exchange.content_type:
        message = "the stream ended before the response was complete"
        return response._replace(error=ProviderError(exchange.status, "", message))
    return response
