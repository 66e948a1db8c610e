"""A Flow: one HTTP request and its response, while they are in flight."""

import json
import time
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from uuid import uuid4

from shelfscope.base.errors import AxError
from shelfscope.base.jsontext import Record
from shelfscope.prompts.request import Request
from shelfscope.prompts.wire import WireFormat, format_of, is_turn, parse_request
from shelfscope.prompts.wire.values import loaded
from shelfscope.proxy.upstreams import Destination
from shelfscope.runs.bodies import TOO_LARGE, decoded
from shelfscope.runs.exchange import TriedTurn
from shelfscope.runs.model import Answerer

Headers = tuple[tuple[str, str], ...]


def without_headers(headers: Iterable[tuple[str, str]], names: Iterable[str]) -> Headers:
    """The headers that have none of these lower-case names, with any repeats."""
    unwanted = set(names)
    return tuple((name, value) for name, value in headers if name.lower() not in unwanted)


def _header(headers: Headers, wanted: str) -> str:
    return next((value for name, value in headers if name.lower() == wanted), "")


@dataclass(frozen=True)
class HttpRequest:
    """What a client sent. To edit a flow's request, replace it.

    `path` has no query. `body` is still in its Content-Encoding, and is decoded and parsed only
    if an addon asks, so forwarding does not wait for that. A body over the size limit is never
    held: `body` is then empty, and `unread_body` gives it once, as it arrives.
    """

    method: str
    path: str
    headers: Headers = field(default=(), repr=False)
    body: bytes = field(default=b"", repr=False)
    query: Headers = field(default=(), repr=False)
    unread_body: AsyncIterator[bytes] | None = field(default=None, repr=False, kw_only=True)

    def header(self, name: str) -> str:
        """The value of the header with this lower-case name, or an empty string."""
        return _header(self.headers, name)

    @cached_property
    def is_turn(self) -> bool:
        """Whether this asks a model for a turn."""
        return is_turn(self.method, self.path)

    @cached_property
    def content(self) -> bytes:
        """The body without its Content-Encoding. Raises ValueError with the cause."""
        if self.unread_body:
            raise ValueError(TOO_LARGE)
        return decoded(self.body, self.header("content-encoding"))

    @cached_property
    def json(self) -> Record:
        """The body as a JSON object. Raises ValueError with the cause."""
        value = loaded(self.content.decode("utf-8", "replace"))
        if not isinstance(value, dict):
            raise ValueError("the request's body is not a JSON object")
        return value

    @cached_property
    def wire(self) -> WireFormat:
        """The provider's format that the body is in. Raises ValueError, as `json` does."""
        return format_of(self.json, self.path)

    @cached_property
    def prompt(self) -> Request:
        """What the model is asked. Raises ValueError, as `json` does."""
        return parse_request(self.json, self.path)

    def with_json(self, body: Record) -> "HttpRequest":
        """The same request with another body, which is not compressed."""
        headers = without_headers(self.headers, ("content-length", "content-encoding"))
        return replace(self, headers=headers, body=json.dumps(body).encode())


@dataclass
class HttpResponse:
    """What answers a request. `body` is still in its Content-Encoding, and grows as it arrives."""

    status: int
    headers: Headers = field(default=(), repr=False)
    body: bytearray = field(default_factory=bytearray, repr=False)
    reason: str | None = None

    def header(self, name: str) -> str:
        """The value of the header with this lower-case name, or an empty string."""
        return _header(self.headers, name)

    @classmethod
    def of_json(cls, status: int, value: Record) -> "HttpResponse":
        headers = (("Content-Type", "application/json"),)
        return cls(status, headers, bytearray(json.dumps(value).encode()))


def own_error(status: int, message: str) -> HttpResponse:
    """An error of ours, in a shape that every provider's SDK prints."""
    error = {"type": "api_error", "message": f"shelfscope: {message}"}
    return HttpResponse.of_json(status, {"type": "error", "error": error})


@dataclass(eq=False)
class Flow:
    """One exchange in flight. A Session fills it in, and its addons read and steer it."""

    request: HttpRequest
    # Where the request goes unless an addon answers it. None if it names no known upstream.
    destination: Destination | None = None
    # The name of the host that sent the request, if that is known.
    host: str = ""
    # Called each time that more of a held response has arrived.
    on_progress: Callable[[HttpResponse], None] | None = None
    # Set if the request is a trial's sample of a recorded turn.
    tried: TriedTurn | None = None
    id: str = field(default_factory=lambda: str(uuid4()))

    response: HttpResponse | None = None
    # Who was asked for the response. None if the request was turned away before anyone was.
    answered_by: Answerer | None = None
    # Why the response is missing or incomplete.
    broken: str = ""
    # Whether the upstream could not be reached, or hung up before it sent a status.
    is_unreachable: bool = False
    # The error that an addon raised to stop this flow.
    refusal: AxError | None = None

    # An addon sets this to read the whole response before the client gets any of it.
    is_held: bool = False
    # An addon sets this to limit the seconds that the upstream may take over a held response.
    timeout: float | None = None
    # An addon sets this to leave the client waiting, with no response at all.
    is_withheld: bool = False
    # An addon sets this to drop a held response, and send the request again as a new flow.
    is_retried: bool = False
    # How many flows have carried this request, counting this one.
    tries: int = 1

    time_ms: float = field(init=False)
    first_byte_ms: float | None = None
    duration_ms: float | None = None

    def __post_init__(self) -> None:
        self.start_clock()

    @property
    def upstream(self) -> str:
        """The base URL that the request is for, with no credential. It is empty if unknown."""
        return self.destination.upstream if self.destination else ""

    def start_clock(self) -> None:
        """Count the flow's times from now."""
        self.time_ms = round(time.time() * 1000, 1)
        self._began = time.monotonic()

    def elapsed_ms(self) -> float:
        return round((time.monotonic() - self._began) * 1000, 1)

    def answer(self, response: HttpResponse, by: Answerer) -> None:
        """Give the whole response in the upstream's place, so that nothing is forwarded."""
        self.response = response
        self.answered_by = by
        self.first_byte_ms = self.elapsed_ms()

    def copy(self) -> "Flow":
        """A new flow for the same request, which has not been sent."""
        return Flow(self.request, self.destination, self.host, self.on_progress, self.tried)
