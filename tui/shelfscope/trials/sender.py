"""Sends one request to a model: within the budget, after any `retry-after`, and recorded."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import aiohttp

from shelfscope.base.errors import E_TOOL_UNAVAILABLE, AxError
from shelfscope.base.files import MIB
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip, count, size, tokens
from shelfscope.prompts.prices import dollars
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import Response, Tokens
from shelfscope.prompts.wire import WireFormat, read_response
from shelfscope.proxy.bodies import decoded
from shelfscope.proxy.capture import kept_headers, without_credentials
from shelfscope.proxy.outbound import Outbound, Unreachable
from shelfscope.runs.conversation import error_text
from shelfscope.runs.recordings.lines import Exchange
from shelfscope.runs.recordings.reader import response_of
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.trials.budget import Budget

RESPONSE_LIMIT = 16 * MIB
_BUSY = (429, 503, 529)
_MOST_TRIES, _LONGEST_WAIT = 4, 60
_SECONDS_BETWEEN_UPDATES = 0.05
_FIXES = {
    401: "The key was refused. Check it, and that it is for this address.",
    403: "The key may not use this model.",
    404: "Check the model's name, the format and the base URL.",
    429: "This is a rate limit or a used-up quota. Try again later.",
}


class Outgoing(NamedTuple):
    """A request that is ready to send. `request` is `body`, parsed."""

    address: str
    headers: Sequence[tuple[str, str]]
    body: bytes
    wire: WireFormat
    request: Request
    host: str = ""


class Answer(NamedTuple):
    """`body` is decoded, and is what `response` was read from."""

    response: Response
    body: bytes
    headers: Mapping[str, str]
    was_unreachable: bool


def estimated_tokens(request: Request) -> int:
    """What the provider is likely to count for the prompt."""
    texts = (
        *(b.text for b in request.blocks),
        *(t.text for t in request.tools if not t.is_deferred),
    )
    return tokens(sum(map(size, texts)), request.model) + sum(
        b.media_tokens for b in request.blocks
    )


def spending_notice(address: str, request: Request, samples: int, budget: Budget) -> str:
    """Where the prompt goes, and about what that costs."""
    model, sent = request.model or "", estimated_tokens(request)
    each, parts = budget.prices.cost(model, budget.estimate(model, sent)), urlsplit(address)
    cost = "Its price is unknown"
    if each is not None:
        cost = f"About {dollars(each * samples)} at list prices, or more if it looks around first"
    return (
        f"Sending about {sent:,} tokens to {model} at {parts.scheme}://"
        f"{parts.netloc.rpartition('@')[2]}, {count(samples, 'time')}. {cost}. "
        f"It stops at {budget.cap_text(model)}."
    )


def _seconds_to_wait(headers: Mapping[str, str], tries: int) -> float:
    asked = headers.get("retry-after", "")
    with contextlib.suppress(ValueError):
        return max(float(asked), 0)
    with contextlib.suppress(ValueError, TypeError):
        return max(parsedate_to_datetime(asked).timestamp() - time.time(), 0)
    return 0.5 * tries


class Sender:
    """`say` gets the notice before the first request, which expects `planned` of them."""

    def __init__(
        self,
        budget: Budget,
        writer: RecordingWriter,
        timeout: float,
        planned: int,
        say: Callable[[str], None],
    ) -> None:
        self.budget, self.writer, self.timeout = budget, writer, timeout
        self._planned, self._say, self._is_announced = planned, say, False
        self._not_before = 0.0

    async def send(
        self, outbound: Outbound, out: Outgoing, on_text: Callable[[str], None] | None = None
    ) -> Answer:
        """`on_text` gets the answer's text so far. Raises an AxError that names the cause."""
        model = out.request.model or ""
        if not self._is_announced:
            # A host may first ask a small model for a route or a title.
            self._is_announced = bool(out.request.tools) or not out.host
            self._say(spending_notice(out.address, out.request, self._planned, self.budget))
        for tries in range(1, _MOST_TRIES + 1):
            await asyncio.sleep(self._not_before - time.monotonic())
            async with self.budget.reserved(model, estimated_tokens(out.request)) as reservation:
                exchange, answer = await self._exchange(outbound, out, on_text)
                if any(answer.response.tokens) or exchange.status >= 300:
                    reservation.used = answer.response.tokens
                elif answer.was_unreachable:
                    reservation.used = Tokens()
            error, wait = answer.response.error, _seconds_to_wait(answer.headers, tries)
            if error is None:
                return answer
            if error.status not in _BUSY or tries == _MOST_TRIES or not wait <= _LONGEST_WAIT:
                break
            self._not_before = max(self._not_before, time.monotonic() + wait)
            self._say(f"{model} answered {error.status}. Waiting {wait:.0f} s.")
        assert error
        fix = _FIXES.get(error.status, "No sample was counted for it. Try again.")
        fix += f" It asks for a wait of {wait:,.0f} s." if wait > _LONGEST_WAIT else ""
        raise AxError(
            E_TOOL_UNAVAILABLE, f"ask {model}", Redactor()(clip(error_text(error), 600)), fix
        )

    async def _exchange(
        self, outbound: Outbound, out: Outgoing, on_text: Callable[[str], None] | None
    ) -> tuple[Exchange, Answer]:
        parts, began, data = urlsplit(out.address), time.monotonic(), bytearray()
        exchange = Exchange(time_ms=round(time.time() * 1000, 1), path=parts.path, host=out.host)
        exchange.headers, exchange.broken = kept_headers(out.headers), "it was cancelled"
        headers: Mapping[str, str] = {}
        was_unreachable = False
        try:
            async with asyncio.timeout(self.timeout):
                async with await outbound.send("POST", out.address, out.headers, out.body) as reply:
                    headers, exchange.status = reply.headers, reply.status
                    exchange.content_type, shown_at = headers.get("content-type", ""), 0.0
                    async for chunk in reply.content.iter_any():
                        now = time.monotonic()
                        data += chunk
                        exchange.first_byte_ms = exchange.first_byte_ms or (now - began) * 1000
                        if len(data) > RESPONSE_LIMIT:
                            raise ValueError(f"the response is over {RESPONSE_LIMIT // MIB} MiB")
                        if on_text and now - shown_at > _SECONDS_BETWEEN_UPDATES:
                            on_text(read_response(out.wire, bytes(data)).text)
                            shown_at = time.monotonic()
            data, exchange.broken = (
                bytearray(decoded(bytes(data), headers.get("content-encoding", ""))),
                "",
            )
        except TimeoutError:
            exchange.broken = f"timeout: no whole answer came within {self.timeout:g} s (--timeout)"
        except (Unreachable, ValueError) as error:
            exchange.broken, data = str(error), bytearray()
            was_unreachable = isinstance(error, Unreachable)
        except (aiohttp.ClientError, OSError):
            exchange.broken = "the connection broke before the response was complete"
        finally:
            sent = (*out.headers, *parse_qsl(parts.query))
            body = without_credentials(bytes(data), exchange.status, sent)
            exchange.duration_ms = round((time.monotonic() - began) * 1000, 1)
            self.writer.add(exchange, out.body, body)
        return exchange, Answer(response_of(exchange, out.wire), body, headers, was_unreachable)
