"""What tokens cost: list prices from genai-prices, offline, under the user's own `[prices]`."""

import atexit
import contextlib
import math
import os
import re
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from shelfscope.base.errors import AxError
from shelfscope.base.files import replace_file
from shelfscope.base.own_folders import in_cache
from shelfscope.prompts.response import Tokens
from shelfscope.sources.price_settings import PriceSettings

_PRICE_KEYS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_PRICED_LIKE = {"cache_read": "input", "cache_write": "input", "cache_write_1h": "cache_write"}
_DAY = 86_400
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
        return sum(rate * amount for rate, amount in zip(self, used, strict=True)) / _MILLION


class _Tier(NamedTuple):
    """A model's list prices, in the order of `_PRICE_KEYS`, for a prompt of over `start` tokens."""

    start: int
    prices: list[float]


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


def _spellings(model: str) -> list[tuple[str, str | None]]:
    """Names to look up, each with its provider. Gateways and clouds decorate a model's name."""
    bare = re.sub(r"^.*/|^(\w+\.)?anthropic\.|-v\d:\d$|\[\w+\]$", "", model)
    guessed = [(model, None), (model, "openrouter"), (bare, None), (bare.replace(".", "-"), None)]
    # The library does not tell from their names that OpenAI's models for embeddings are OpenAI's.
    return [*guessed, (bare, "openai")]


def _listed(model: str) -> Iterator[Any]:
    """What genai-prices knows of the model, under each spelling of its name."""
    from genai_prices import data_snapshot

    for name, provider in _spellings(model):
        if provider == "openrouter" and "/" not in name:
            continue
        with contextlib.suppress(LookupError):
            yield data_snapshot.get_snapshot().find_provider_model(name, None, provider, None)[1]


@cache
def context_window(model: str) -> int:
    """The most tokens that the model can hold. For an unknown model, it is a very large window."""
    windows = (found.context_window for found in _listed(model.lower()))
    return next(filter(None, windows), _LARGEST_WINDOW)


def _look_up(model: str, day: int) -> list[_Tier]:
    """The model's tiers, or none if it is unknown. It asks for noon, which is never off-peak."""
    for found in _listed(model):
        prices = found.get_prices(datetime.fromtimestamp((day + 0.5) * _DAY, UTC))
        if prices.input_mtok is not None:
            return _tiers(prices)
    return []


def _tiers(model_price: Any) -> list[_Tier]:
    """Ask genai-prices what a token of each kind costs, at each size where a price changes."""
    from genai_prices.types import TieredPrices, calc_unit_price

    listed = {key: getattr(model_price, f"{key}_mtok") for key in _PRICE_KEYS}
    # Without a price of its own, the cache costs as much as input, and an hour as five minutes.
    for key, like in _PRICED_LIKE.items():
        if listed[key] is None:
            listed[key] = listed[like]
    tiered = [price for price in listed.values() if isinstance(price, TieredPrices)]
    starts = {0} | {tier.start for price in tiered for tier in price.tiers}
    return [
        _Tier(start, [float(calc_unit_price(price, 1, start + 1, 1)) for price in listed.values()])
        for start in sorted(starts)
    ]


class _PriceList:
    """The answers of genai-prices, kept in a cache file, as importing it takes most of a second."""

    def __init__(self) -> None:
        installed = getattr(find_spec("genai_prices"), "origin", ".")
        self._path = in_cache(f"price-tiers-{int(os.path.getmtime(installed))}.json")
        self._known: dict[str, list[_Tier]] = {}
        with contextlib.suppress(OSError, msgspec.MsgspecError), open(self._path, "rb") as file:
            self._known = msgspec.json.decode(file.read(), type=dict[str, list[_Tier]])
        self._saved = len(self._known)
        atexit.register(self._save)

    def get(self, model: str, day: int) -> list[_Tier]:
        key = f"{day} {model}"
        if key not in self._known:
            self._known[key] = _look_up(model, day)
        return self._known[key]

    def _save(self) -> None:
        if len(self._known) > self._saved:
            with contextlib.suppress(OSError, AxError, UnicodeError):
                os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
                replace_file(self._path, msgspec.json.encode(dict(self._known)))


_price_list = cache(_PriceList)


class Tariff(NamedTuple):
    """One model's rates on one day. The size of a request's prompt decides which of them apply."""

    # The largest prompt, in tokens, of each tier but the last.
    limits: Sequence[int]
    tiers: Sequence[Rates]

    def rates(self, sent: int) -> Rates:
        """The rates for a request whose prompt has `sent` tokens."""
        return self.tiers[bisect_left(self.limits, sent)]

    def by_tier(self, requests: Sequence[Tokens]) -> Iterator[tuple[Rates, Tokens]]:
        """Each tier's rates, with the tokens of the `requests` in it. Give the smallest first."""
        start = 0
        for limit, rates in zip([*self.limits, math.inf], self.tiers, strict=True):
            end = bisect_right(requests, limit, key=attrgetter("sent"))
            if end > start:
                yield rates, Tokens.total(requests[start:end])
            start = end


class Prices:
    """List prices and the user's own. A price in `settings` replaces the list's in every tier."""

    def __init__(self, settings: PriceSettings | None = None) -> None:
        self._settings = settings or {}
        self._tariffs: dict[tuple[str, int, bool], Tariff | None] = {}

    def tariff(
        self, model: str | None, when: float = 0, is_hour_cache: bool = False
    ) -> Tariff | None:
        """None if the model has no known price. `when` is in Unix seconds; 0 is today."""
        if not model:
            return None
        day = int(min(when or time.time(), 1e10) // _DAY)
        key = model, day, is_hour_cache
        if key not in self._tariffs:
            self._tariffs[key] = self._tariff(model.lower(), day, is_hour_cache)
        return self._tariffs[key]

    def _tariff(self, model: str, day: int, is_hour_cache: bool) -> Tariff | None:
        # A price for a model also covers its dated snapshots.
        undated = re.sub(r"-[\d-]{8,10}$", "", model)
        own = self._settings.get(model) or self._settings.get(undated, {})
        listed = _price_list().get(model, day) if len(own) < len(Rates._fields) else []
        tiers = []
        for tier in listed:
            *usual, write, hour_write = tier.prices
            tiers.append(Rates._make([*usual, hour_write if is_hour_cache else write]))
        if not tiers and "input" in own and "output" in own:
            tiers = [Rates(own["input"], own["output"], own["input"], own["input"])]
        if not tiers:
            return None
        limits = [tier.start for tier in listed[1:]]
        return Tariff(limits, [rates._replace(**own) for rates in tiers])

    def rates(self, model: str | None, sent: int = 0, when: float = 0) -> Rates | None:
        """The rates for a prompt of `sent` tokens, or None if the model has no known price."""
        tariff = self.tariff(model, when)
        return tariff.rates(sent) if tariff else None

    def cost(self, model: str | None, used: Tokens) -> float | None:
        """What one request costs today."""
        rates = self.rates(model, used.sent)
        return rates.cost(used) if rates else None
