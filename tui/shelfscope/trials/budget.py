"""Keeps a command's spending under its cap, counting the requests that are in flight."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from shelfscope.base.errors import E_GATE_DENIED, AxError
from shelfscope.prompts.prices import Prices, dollars
from shelfscope.prompts.response import Tokens

DEFAULT_MAX_COST, DEFAULT_MAX_TOKENS = 1.0, 500_000
# What an answer is taken to be, until a longer one is seen.
_USUAL_OUTPUT = 300


@dataclass(eq=False)
class Reservation:
    """`used` is an estimate, until the sender replaces it with the provider's count."""

    model: str
    used: Tokens


class Budget:
    """`max_tokens` applies if it is given, and has a default for a model with no price."""

    def __init__(
        self, prices: Prices, max_cost: float = DEFAULT_MAX_COST, max_tokens: int | None = None
    ) -> None:
        self.prices, self.max_cost, self._max_tokens = prices, max_cost, max_tokens
        self._spent: list[Reservation] = []
        self._in_flight: list[Reservation] = []
        self._settled = asyncio.Event()

    @property
    def tokens(self) -> Tokens:
        return Tokens.total(each.used for each in self._spent)

    @property
    def cost(self) -> float | None:
        costs = [self.prices.cost(each.model, each.used) for each in self._spent if any(each.used)]
        return None if None in costs else sum(filter(None, costs), 0.0)

    def estimate(self, model: str, sent: int) -> Tokens:
        """With nothing read from the cache, and no smaller than any request so far."""
        earlier = [each.used for each in self._spent if each.model == model]
        sent = max([sent, *(used.sent for used in earlier)])
        return Tokens(0, max([_USUAL_OUTPUT, *(used.output for used in earlier)]), 0, sent)

    def cap_text(self, model: str | None) -> str:
        if self.prices.rates(model):
            return f"--max-cost {dollars(self.max_cost)}"
        return f"--max-tokens {self._max_tokens or DEFAULT_MAX_TOKENS:,}"

    def _cap_passed_by(self, new: Reservation) -> str | None:
        every = [*self._spent, *self._in_flight, new]
        costs = [self.prices.cost(each.model, each.used) for each in every]
        if sum(filter(None, costs)) > self.max_cost:
            return f"--max-cost {dollars(self.max_cost)}"
        most = (
            DEFAULT_MAX_TOKENS if self._max_tokens is None and None in costs else self._max_tokens
        )
        is_over = most is not None and sum(sum(each.used) for each in every) > most
        return f"--max-tokens {most:,}" if is_over else None

    @contextlib.asynccontextmanager
    async def reserved(self, model: str, sent: int) -> AsyncIterator[Reservation]:
        """Waits for room. Raises an AxError if there is none even with nothing in flight."""
        while cap := self._cap_passed_by(new := Reservation(model, self.estimate(model, sent))):
            if not self._in_flight:
                subject = f"the next request could pass the cap, {cap}"
                raise AxError(
                    E_GATE_DENIED, "go on", subject, "Raise the cap, or ask for fewer samples."
                )
            self._settled.clear()
            await self._settled.wait()
        self._in_flight.append(new)
        try:
            yield new
        finally:
            self._in_flight.remove(new)
            self._spent.append(new)
            self._settled.set()
