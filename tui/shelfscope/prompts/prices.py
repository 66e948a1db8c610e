"""What tokens cost: list prices from genai-prices, offline, under the user's own `[prices]`."""

import re
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from operator import attrgetter, mul, sub
from typing import NamedTuple

from shelfscope.prompts.price_list import DAY, HALF_HOUR, detailed_cost, is_local, listed, tiers_at
from shelfscope.prompts.response import Billing, Tokens
from shelfscope.sources.price_settings import PriceSettings

_LATEST_TIME = 1e10
_MILLION = 1e6
_LARGEST_WINDOW = 2_000_000
LIST_PRICES = "Costs are at list prices, so a subscription or a discount pays less."


class Rates(NamedTuple):
    """Dollars for a million tokens, in the order of `Tokens`."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def cost(self, used: Tokens) -> float:
        return sum(map(mul, self, used)) / _MILLION


class Sale(NamedTuple):
    """All that decides a request's rates, but for its size."""

    # The model that the request asked for.
    model: str
    # In Unix seconds. 0 is today, at its dearest hour.
    when: float = 0
    is_hour_cache: bool = False
    # The model that the response names, and the base URL that served it.
    answering_model: str = ""
    upstream: str = ""


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is unknown, or if there is none."""
    parts = list(costs)
    return None if None in parts or not parts else sum(filter(None, parts), 0.0)


def dollars(cost: float | None) -> str:
    """Such as "$1.65" or "$0.0042". An unknown cost is "?"."""
    if cost is None:
        return "?"
    if cost == 0 or cost >= 0.095:
        return f"${cost:,.2f}"
    if cost >= 0.0095:
        return f"${cost:.3f}"
    return f"${max(cost, 0.0001):.4f}"


@cache
def context_window(model: str) -> int:
    """The most tokens that the model can hold. For an unknown model, it is a very large window."""
    windows = (found.context_window for _, found in listed(model.lower()))
    return next(filter(None, windows), _LARGEST_WINDOW)


class Tariff(NamedTuple):
    """One model's rates at one time. The size of a request's prompt decides which of them apply."""

    # The largest prompt, in tokens, of each tier but the last.
    limits: Sequence[int]
    tiers: Sequence[Rates]

    def rates(self, sent: int) -> Rates:
        """The rates for a request whose prompt has `sent` tokens."""
        return self.tiers[bisect_left(self.limits, sent)]

    def by_tier(self, requests: Sequence[Tokens]) -> Iterator[tuple[Rates, Tokens]]:
        """Each tier's rates, with the tokens of the `requests` in it. Give the smallest first."""
        start = 0
        while start < len(requests):
            tier = bisect_left(self.limits, requests[start].sent)
            end = len(requests)
            if tier < len(self.limits) and requests[-1].sent > self.limits[tier]:
                end = bisect_right(requests, self.limits[tier], start, key=attrgetter("sent"))
            yield self.tiers[tier], Tokens.total(requests[start:end])
            start = end


class Prices:
    """List prices and the user's own. A price in `settings` replaces the list's in every tier."""

    def __init__(self, settings: PriceSettings | None = None) -> None:
        self._settings = settings or {}
        self._tariffs: dict[tuple[str, str, int, int | None, bool, str], Tariff | None] = {}
        # The runs of a listing have many sales in common.
        self._by_sale: dict[Sale, tuple[str, Tariff | None]] = {}

    def tariff(
        self, model: str | None, when: float = 0, is_hour_cache: bool = False
    ) -> Tariff | None:
        """The tariff of a model that is known only by its name. See `Sale` for the arguments."""
        return self.tariff_of(Sale(model or "", when, is_hour_cache))

    def tariff_of(self, sale: Sale) -> Tariff | None:
        """None if the model has no known price."""
        return self._priced_model(sale)[1]

    def _priced_model(self, sale: Sale) -> tuple[str, Tariff | None]:
        """The name that has a price, with its tariff."""
        if not sale.when:
            # Its tariff is today's, so it does not last.
            return self._look_up(sale)
        if sale not in self._by_sale:
            self._by_sale[sale] = self._look_up(sale)
        return self._by_sale[sale]

    def _look_up(self, sale: Sale) -> tuple[str, Tariff | None]:
        day, second = divmod(int(_time_of(sale)), DAY)
        # Prices change on the half hour at most, so the tariffs of one half hour are shared.
        rounded = second // HALF_HOUR * HALF_HOUR if sale.when else None
        for name in _names(sale):
            key = name, sale.upstream, day, rounded, sale.is_hour_cache, sale.model
            if key not in self._tariffs:
                self._tariffs[key] = self._tariff(name, sale, day, rounded)
            if self._tariffs[key]:
                return name, self._tariffs[key]
        return "", None

    def _own(self, sale: Sale) -> Mapping[str, float]:
        """The user's prices for the model that answered, or else for the name in the request."""
        for model in (sale.answering_model.lower(), sale.model.lower()):
            # A price for a model also covers its dated snapshots.
            undated = re.sub(r"-[\d-]{8,10}$", "", model)
            if own := self._settings.get(model) or self._settings.get(undated):
                return own
        return {}

    def _tariff(self, model: str, sale: Sale, day: int, second: int | None) -> Tariff | None:
        own = self._own(sale)
        is_all_own = len(own) == len(Rates._fields)
        in_list = [] if is_all_own else tiers_at(model, sale.upstream, day, second)
        tiers = []
        for tier in in_list:
            *usual, write, hour_write = tier.prices
            tiers.append(Rates._make([*usual, hour_write if sale.is_hour_cache else write]))
        if not tiers and "input" in own and "output" in own:
            tiers = [Rates(own["input"], own["output"], own["input"], own["input"])]
        if not tiers:
            return None
        limits = [tier.start for tier in in_list[1:]]
        return Tariff(limits, [rates._replace(**own) for rates in tiers] if own else tiers)

    def rates(self, model: str | None, sent: int = 0, when: float = 0) -> Rates | None:
        """The rates for a prompt of `sent` tokens, or None if the model has no known price."""
        tariff = self.tariff(model, when)
        return tariff.rates(sent) if tariff else None

    def cost(self, model: str | None, used: Tokens) -> float | None:
        """What one request costs today."""
        return self.billed(Sale(model or ""), used)

    def billed(self, sale: Sale, used: Tokens, billing: Billing | None = None) -> float | None:
        """What one request cost: what its response states, or else the price of its usage."""
        billing = billing or Billing()
        if billing.stated_cost is not None:
            return billing.stated_cost
        costs = []
        for step in billing.steps:
            # An advisor is another model, which the request's own name says nothing about.
            other = sale._replace(model=step.model, answering_model="") if step.model else sale
            costs.append(self.billed(other, step.tokens))
            used = Tokens._make(map(sub, used, step.tokens))
        return total_cost([*costs, self._answer_cost(sale, used, billing)])

    def _answer_cost(self, sale: Sale, used: Tokens, billing: Billing) -> float | None:
        model, tariff = self._priced_model(sale)
        if tariff is None:
            return None
        if (billing.details or billing.service) and not self._own(sale):
            cost = detailed_cost(model, sale.upstream, _time_of(sale), used, billing)
            if cost is not None:
                return cost
        return tariff.rates(used.sent).cost(used)

    def billed_rates(self, sale: Sale, used: Tokens, billing: Billing) -> Rates | None:
        """The model's rates, scaled so that `used` costs what was billed for it.

        If a cost is stated for a model with no price, each token has the same share of it.
        """
        tariff = self.tariff_of(sale)
        rates = tariff.rates(used.sent) if tariff else None
        if not any(used):
            return rates
        cost = self.billed(sale, used, billing)
        if cost is None:
            return None
        if rates is None or not rates.cost(used):
            rates = Rates(1, 1, 1, 1)
        factor = cost / rates.cost(used)
        return Rates._make(rate * factor for rate in rates)


def _time_of(sale: Sale) -> float:
    return min(max(sale.when, 0) or time.time(), _LATEST_TIME)


def _names(sale: Sale) -> list[str]:
    """The names to price a request by. The one that it asked for is only a second choice."""
    asked, answering = sale.model.lower(), sale.answering_model.lower()
    if not answering:
        return [asked] if asked else []
    # A server on this machine answers to any name, an Azure deployment may have any name, and
    # OpenRouter may choose another model.
    is_any_name = is_local(sale.upstream) or bool(re.search(r"azure|openrouter", sale.upstream))
    if asked and (answering.startswith(f"{asked}-") or not is_any_name):
        return [answering, asked]
    return [answering]
