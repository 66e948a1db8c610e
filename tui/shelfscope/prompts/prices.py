"""What tokens cost: list prices from genai-prices, offline, under the user's own `[prices]`."""

import atexit
import contextlib
import json
import os
import re
import time
from bisect import bisect_left
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from shelfscope.base.errors import AxError
from shelfscope.base.files import replace_file
from shelfscope.base.own_folders import in_cache
from shelfscope.prompts.response import Tokens
from shelfscope.sources.price_settings import PriceSettings

# Every prompt size above which some model's prices rise. A test holds this to genai-prices.
TIER_STARTS = (32_000, 100_000, 128_000, 199_999, 200_000, 256_000, 272_000, 512_000, 524_288)
_PRICE_KEYS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_DAY, _MILLION = 86_400, 1e6
LIST_PRICES = "Costs are at list prices, so a subscription or a discount pays less."


class Rates(NamedTuple):
    """Dollars for a million tokens, in the order of `Tokens`."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def cost(self, used: Tokens) -> float:
        return sum(rate * amount for rate, amount in zip(self, used, strict=True)) / _MILLION


def tier_of(sent: int) -> int:
    """Prompts in one tier have the same rates, for any model."""
    return bisect_left(TIER_STARTS, sent)


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is unknown, or if there is none."""
    parts = list(costs)
    return None if None in parts or not parts else sum(filter(None, parts), 0.0)


def dollars(cost: float | None) -> str:
    """Such as "$1.65" or "$0.0042". An unknown cost is "?"."""
    if cost is None:
        return "?"
    return (
        f"${cost:,.2f}"
        if cost >= 0.095 or not cost
        else f"${max(cost, 0.0001):.{3 + (cost < 0.0095)}f}"
    )


def _spellings(model: str) -> list[tuple[str, str | None]]:
    """Names to look up, each with its provider. Gateways and clouds decorate a model's name."""
    bare = re.sub(r"^.*/|^(\w+\.)?anthropic\.|-v\d:\d$|\[\w+\]$", "", model)
    return [(model, None), (model, "openrouter"), (bare, None), (bare.replace(".", "-"), None)]


def _look_up(model: str, day: int) -> list[list[float]] | None:
    """The prices under `_PRICE_KEYS` for each tier. It is noon, so no off-peak price applies."""
    from genai_prices import data_snapshot

    for name, provider in _spellings(model):
        if provider and "/" not in name:
            continue
        with contextlib.suppress(LookupError):
            found = data_snapshot.get_snapshot().find_provider_model(name, None, provider, None)[1]
            prices = found.get_prices(datetime.fromtimestamp((day + 0.5) * _DAY, UTC))
            if prices.input_mtok is not None:
                return [_rates_at(prices, start + 1) for start in (0, *TIER_STARTS)]
    return None


def _rates_at(prices: Any, sent: int) -> list[float]:
    rates: dict[str, float] = {}
    for key in _PRICE_KEYS:
        price = getattr(prices, f"{key}_mtok")
        if hasattr(price, "tiers"):
            price = [price.base, *(tier.price for tier in price.tiers if sent > tier.start)][-1]
        usual = rates.get("cache_write", rates.get("input", 0)) if key != "output" else 0
        rates[key] = usual if price is None else float(price)
    return list(rates.values())


class _PriceList:
    """Importing genai-prices takes most of a second, so its answers are kept in a cache file."""

    def __init__(self) -> None:
        installed = getattr(find_spec("genai_prices"), "origin", ".")
        self._path = in_cache(f"prices-{int(os.path.getmtime(installed))}.json")
        self._known: dict[str, list[list[float]] | None] = {}
        with contextlib.suppress(OSError, ValueError, TypeError), open(self._path, "rb") as file:
            self._known = dict(json.load(file))
        self._saved = len(self._known)
        atexit.register(self._save)

    def get(self, model: str, day: int) -> list[list[float]] | None:
        key = f"{day} {model}"
        if key not in self._known:
            self._known[key] = _look_up(model, day)
        return self._known[key]

    def _save(self) -> None:
        if len(self._known) > self._saved:
            with contextlib.suppress(OSError, AxError):
                os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
                replace_file(self._path, json.dumps(dict(self._known)).encode())


_price_list = cache(_PriceList)


class Prices:
    """A price in `settings` replaces the list's in every tier."""

    def __init__(self, settings: PriceSettings | None = None) -> None:
        self._settings = settings or {}

    def rates(
        self, model: str | None, tier: int = 0, when: float = 0, is_hour_cache: bool = False
    ) -> Rates | None:
        """None if the model has no known price. `when` is in Unix seconds; 0 is today."""
        if not model:
            return None
        model = model.lower()
        # A price for a model also covers its dated snapshots.
        own = self._settings.get(model) or self._settings.get(
            re.sub(r"-[\d-]{8,10}$", "", model), {}
        )
        listed = None
        if len(own) < len(Rates._fields):
            listed = _price_list().get(model, int(min(when or time.time(), 1e10) // _DAY))
        if listed:
            *usual, write, hour_write = listed[tier]
            return Rates._make([*usual, hour_write if is_hour_cache else write])._replace(**own)
        if "input" in own and "output" in own:
            return Rates(own["input"], own["output"], own["input"], own["input"])._replace(**own)
        return None

    def cost(self, model: str | None, used: Tokens) -> float | None:
        """Of one request, today."""
        rates = self.rates(model, tier_of(used.sent))
        return rates.cost(used) if rates else None
