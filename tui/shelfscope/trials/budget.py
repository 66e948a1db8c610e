"""The Budget addon, which keeps a command's spending under its cap."""

import asyncio
from dataclasses import dataclass

from shelfscope.base.errors import E_GATE_DENIED, AxError
from shelfscope.base.text import size, tokens
from shelfscope.prompts.prices import Prices, dollars
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import Tokens
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.flow import Flow
from shelfscope.proxy.session import Addon

DEFAULT_MAX_COST = 1.0
DEFAULT_MAX_TOKENS = 500_000
# What an answer is taken to be, until a longer one is seen.
_USUAL_OUTPUT = 300


def estimated_tokens(request: Request) -> int:
    """What the provider is likely to count for the prompt."""
    texts = [block.text for block in request.blocks]
    texts += [tool.text for tool in request.tools if not tool.is_deferred]
    media = sum(block.media_tokens for block in request.blocks)
    return tokens(sum(map(size, texts)), request.model) + media


@dataclass(eq=False)
class Reservation:
    """What one request uses. It is an estimate until the provider gives its own count."""

    model: str
    used: Tokens


class Budget(Addon):
    """Lets a turn be sent only if it fits under the caps, beside those that are in flight.

    `max_tokens` applies if it is given, and has a default for a model with no price.
    """

    def __init__(
        self, prices: Prices, max_cost: float = DEFAULT_MAX_COST, max_tokens: int | None = None
    ) -> None:
        self.prices = prices
        self.max_cost = max_cost
        self._max_tokens = max_tokens
        self._spent: list[Reservation] = []
        self._in_flight: dict[Flow, Reservation] = {}
        self._settled = asyncio.Event()

    @property
    def tokens(self) -> Tokens:
        return Tokens.total(each.used for each in self._spent)

    @property
    def cost(self) -> float | None:
        costs = [self.prices.cost(each.model, each.used) for each in self._spent if any(each.used)]
        return None if None in costs else sum(filter(None, costs), 0.0)

    def estimate(self, model: str, sent: int) -> Tokens:
        """What a request may use: nothing from the cache, and no less than any request so far."""
        earlier = [each.used for each in self._spent if each.model == model]
        sent = max([sent, *(used.sent for used in earlier)])
        return Tokens(0, max([_USUAL_OUTPUT, *(used.output for used in earlier)]), 0, sent)

    def cap_text(self, model: str | None) -> str:
        if self.prices.rates(model):
            return f"--max-cost {dollars(self.max_cost)}"
        return f"--max-tokens {self._max_tokens or DEFAULT_MAX_TOKENS:,}"

    def _cap_passed_by(self, new: Reservation) -> str | None:
        every = [*self._spent, *self._in_flight.values(), new]
        costs = [self.prices.cost(each.model, each.used) for each in every]
        if sum(filter(None, costs)) > self.max_cost:
            return f"--max-cost {dollars(self.max_cost)}"
        most = (
            DEFAULT_MAX_TOKENS if self._max_tokens is None and None in costs else self._max_tokens
        )
        is_over = most is not None and sum(sum(each.used) for each in every) > most
        return f"--max-tokens {most:,}" if is_over else None

    async def request(self, flow: Flow) -> None:
        """Wait for room. Raises an AxError if there is none even with nothing in flight."""
        if not (flow.request.is_turn and flow.destination):
            return
        model = flow.request.prompt.model or ""
        sent = estimated_tokens(flow.request.prompt)
        while True:
            reservation = Reservation(model, self.estimate(model, sent))
            cap = self._cap_passed_by(reservation)
            if cap is None:
                break
            if not self._in_flight:
                subject = f"the next request could pass the cap, {cap}"
                recovery = "Raise the cap, or ask for fewer samples."
                raise AxError(E_GATE_DENIED, "go on", subject, recovery)
            self._settled.clear()
            await self._settled.wait()
        self._in_flight[flow] = reservation
        flow.is_held = True

    async def response(self, flow: Flow) -> None:
        """Take the provider's count. An answer with none was not free, so the estimate stays."""
        if reservation := self._in_flight.get(flow):
            counted = answer_of(flow).tokens
            was_rejected = flow.response is not None and flow.response.status >= 300
            if any(counted) or was_rejected or flow.is_unreachable:
                reservation.used = counted

    def done(self, flow: Flow) -> None:
        if reservation := self._in_flight.pop(flow, None):
            self._spent.append(reservation)
            self._settled.set()
