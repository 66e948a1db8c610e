"""What genai-prices knows of a model at an address. Its answers are kept in a cache file."""

import atexit
import contextlib
import ipaddress
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from shelfscope.base.errors import AxError
from shelfscope.base.files import replace_file
from shelfscope.base.own_folders import in_cache
from shelfscope.prompts.response import Billing, Tokens

DAY = 86_400
HALF_HOUR = 1800
_PRICE_KEYS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_PRICED_LIKE = {"cache_read": "input", "cache_write": "input", "cache_write_1h": "cache_write"}
# Addresses of providers that genai-prices does not recognise.
_MORE_ADDRESSES = {
    r"https://bedrock-mantle\.[\w-]+\.api\.aws": "aws",
    r"https://api\.together\.ai": "together",
}
# Those of Ollama and LM Studio, which may serve any model under any name.
_MODEL_SERVER_PORTS = (11434, 1234)
# Models whose weights nobody can download. On this machine, such a name means a gateway.
_ONLY_FROM_A_PROVIDER = re.compile(
    r"claude|gemini|grok|codex|gpt-(?!oss)|(^|/)o\d|text-embedding-(3|ada)"
    r"|deepseek-(chat|reasoner)|-latest$|^(openrouter|azure|bedrock|groq)/"
)
_MODEL_FILE = re.compile(r"gguf|distill|:(latest|[\d.]+b)")


class Tier(NamedTuple):
    """A model's list prices, in the order of `_PRICE_KEYS`, for a prompt of over `start` tokens."""

    start: int
    prices: list[float]


class _Hours(NamedTuple):
    """A model's tiers from `start` seconds after midnight, UTC. Some models have peak hours."""

    start: int
    tiers: list[Tier]


def _host_and_port(address: str) -> tuple[str, int | None]:
    try:
        url = urlsplit(address)
        return url.hostname or "", url.port
    except ValueError:
        return "", None


@lru_cache(maxsize=256)
def is_local(address: str) -> bool:
    """Whether a URL is on this machine or its own network."""
    host = _host_and_port(address)[0]
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_private
    return host == "localhost" or host.endswith((".localhost", ".local", ".docker.internal"))


@lru_cache(maxsize=256)
def _has_no_list_price(model: str, address: str) -> bool:
    """Whether the user runs the model, or Ollama's cloud does, for a subscription."""
    host, port = _host_and_port(address)
    if not is_local(address):
        return host == "ollama.com"
    is_own = _MODEL_FILE.search(model) or not _ONLY_FROM_A_PROVIDER.search(model)
    return port in _MODEL_SERVER_PORTS or bool(is_own)


def _provider_at(address: str) -> str | None:
    from genai_prices import data_snapshot

    for pattern, provider in _MORE_ADDRESSES.items():
        if re.match(pattern, address):
            return provider
    with contextlib.suppress(LookupError):
        return str(data_snapshot.get_snapshot().find_provider(None, None, address).id)
    return None


def _spellings(model: str, provider: str | None) -> list[tuple[str, str | None]]:
    """Names to look up, each with its provider. Gateways and clouds decorate a model's name."""
    bare = re.sub(r"^.*/|^(\w+\.)?anthropic\.|-v\d:\d$|\[\w+\]$", "", model)
    names = [bare, bare.replace(".", "-")]
    at_provider = [(name, provider) for name in (model, *names)]
    if provider == "aws":
        # Bedrock's OpenAI-compatible API leaves the version out of a model's name.
        at_provider += [(f"{model}-1:0", provider), (f"{model}-v1:0", provider)]
    # Another provider's price for the same model says nothing, but OpenRouter passes them on.
    if provider not in (None, "openrouter"):
        return at_provider
    guessed: list[tuple[str, str | None]] = [(model, provider)]
    if "/" in model:
        guessed.append((model, "openrouter"))
    # The library does not tell from their names that OpenAI's models for embeddings are OpenAI's.
    return [*guessed, *((name, None) for name in names), (bare, "openai")]


def listed(model: str, address: str = "") -> Iterator[tuple[Any, Any]]:
    """The provider and the model that genai-prices knows, under each spelling of its name."""
    from genai_prices import data_snapshot

    for name, provider in _spellings(model, _provider_at(address) if address else None):
        with contextlib.suppress(LookupError):
            yield data_snapshot.get_snapshot().find_provider_model(name, None, provider, None)


def _priced(model: str, address: str, when: float) -> tuple[Any, Any] | None:
    """The first of `listed` that has a price for tokens."""
    moment = datetime.fromtimestamp(when, UTC)
    for provider, found in listed(model, address):
        if found.get_prices(moment).input_mtok is not None:
            return provider, found
    return None


def _look_up(model: str, address: str, day: int) -> list[_Hours]:
    """The model's prices through one day, or none if it is unknown."""
    if model.endswith(":free"):
        return [_Hours(0, [Tier(0, [0.0] * len(_PRICE_KEYS))])]
    priced = _priced(model, address, day * DAY)
    if priced is None:
        return []
    hours, previous = [], None
    for start in range(0, DAY, HALF_HOUR):
        prices = priced[1].get_prices(datetime.fromtimestamp(day * DAY + start, UTC))
        if prices is not previous:
            hours.append(_Hours(start, _tiers(prices)))
        previous = prices
    return hours


def _tiers(model_price: Any) -> list[Tier]:
    """Ask genai-prices what a token of each kind costs, at each size where a price changes."""
    from genai_prices.types import TieredPrices, calc_unit_price

    each = {key: getattr(model_price, f"{key}_mtok") for key in _PRICE_KEYS}
    # Without a price of its own, the cache costs as much as input, and an hour as five minutes.
    for key, like in _PRICED_LIKE.items():
        if each[key] is None:
            each[key] = each[like]
    tiered = [price for price in each.values() if isinstance(price, TieredPrices)]
    starts = {0} | {tier.start for price in tiered for tier in price.tiers}
    return [
        Tier(start, [float(calc_unit_price(price, 1, start + 1, 1)) for price in each.values()])
        for start in sorted(starts)
    ]


class _PriceList:
    """The answers of genai-prices, kept in a cache file, as importing it takes most of a second."""

    def __init__(self) -> None:
        installed = getattr(find_spec("genai_prices"), "origin", ".")
        self._path = in_cache(f"price-list-{int(os.path.getmtime(installed))}.json")
        self._known: dict[str, list[_Hours]] = {}
        with contextlib.suppress(OSError, msgspec.MsgspecError), open(self._path, "rb") as file:
            self._known = msgspec.json.decode(file.read(), type=dict[str, list[_Hours]])
        self._saved = len(self._known)
        atexit.register(self._save)

    def get(self, model: str, address: str, day: int) -> list[_Hours]:
        key = f"{day} {address} {model}"
        if key not in self._known:
            self._known[key] = _look_up(model, address, day)
        return self._known[key]

    def _save(self) -> None:
        if len(self._known) > self._saved:
            with contextlib.suppress(OSError, AxError, UnicodeError):
                os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
                replace_file(self._path, msgspec.json.encode(dict(self._known)))


_price_list = cache(_PriceList)


def tiers_at(model: str, address: str, day: int, second: int | None) -> list[Tier]:
    """The model's tiers at a second of a day, or else the day's dearest. Empty if it has none."""
    if _has_no_list_price(model, address):
        return []
    hours = _price_list().get(model, "" if is_local(address) else address, day)
    if second is None:
        return max((each.tiers for each in hours), default=[])
    return next((each.tiers for each in reversed(hours) if each.start <= second), [])


def detailed_cost(
    model: str, address: str, when: float, used: Tokens, billing: Billing
) -> float | None:
    """The list price with the `details` and the `service` of `billing`, if they can be priced."""
    from genai_prices import Usage

    priced = _priced(model, address, when)
    if priced is None or model.endswith(":free"):
        return None
    counts = {
        "input_tokens": used.sent,
        "output_tokens": used.output,
        "cache_read_tokens": used.cache_read,
        "cache_write_tokens": used.cache_write,
        "cache_write_1h_tokens": used.cache_write if billing.is_hour_cache else 0,
        # The library wants to be told if none of the audio or the images was cached.
        "cache_audio_read_tokens": 0,
        "cache_image_read_tokens": 0,
        **dict(billing.details),
    }
    provider, found = priced
    try:
        price = found.calc_price(
            Usage(**counts),
            provider,
            genai_request_timestamp=datetime.fromtimestamp(when, UTC),
            price_context=dict(billing.service),
        )
    except ValueError:
        # The response's counts contradict each other.
        return None
    return float(price.total_price)
