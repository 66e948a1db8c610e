"""The Budget addon, which keeps a command's spending under its cap."""

import asyncio
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from msgspec.structs import replace

from shelfscope.base.errors import E_CONFIG, E_GATE_DENIED, AxError
from shelfscope.base.jsontext import Record, record_of
from shelfscope.prompts.estimates import estimated_tokens
from shelfscope.prompts.prices import Prices, Rates, Sale, context_window, dollars
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import Tokens
from shelfscope.prompts.wire import FORMATS
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.flow import Flow, HttpRequest, own_error
from shelfscope.proxy.session import Addon
from shelfscope.trials.cap.input_bound import InputBound
from shelfscope.trials.cap.output_limit import accepted_limit, output_limit

DEFAULT_MAX_COST = 1.0
DEFAULT_MAX_TOKENS = 500_000
# The length of a usual answer. It is for the notice only: the cap reserves the whole limit.
_USUAL_OUTPUT = 300
# Settings that buy a dearer service, with the factor on the list price.
_SURCHARGES = (("service_tier", "priority", 2), ("speed", "fast", 6), ("inference_geo", "us", 1.1))
_HOUR_CACHE = re.compile(rb'"ttl"\s*:\s*"1h"')
# Requests other than turns that a provider bills. They have no limit that we could reserve.
_BILLED_PATH = re.compile(r"/(compact|embeddings|completions|images/\w+)$|[eE]mbedContents?$")
# With any other 5xx status, the model may have answered a gateway that then failed.
_TURNED_AWAY = (*range(300, 408), *range(409, 499), 503, 529)
_NEVER_CONNECTED = re.compile("Connect call failed|Connection refused|not known|certificate")


@dataclass(frozen=True)
class LoweredRequest(HttpRequest):
    """A request whose output limit was lowered, or added, to keep under the cap named `cap`."""

    cap: str = ""


class _Charge(NamedTuple):
    """What one request used. Unless it `is_counted` by the provider, it is the worst case."""

    used: Tokens
    cost: float | None
    is_counted: bool = False


class _Reservation(NamedTuple):
    """The worst case of a request in flight, and that request before its limit was lowered."""

    worst: _Charge
    original: HttpRequest


class Budget(Addon):
    """Sends a turn only if its worst case fits under the caps, beside those that are in flight.

    A cap that is None was not given. Then the default cost applies, or for a model with no price
    the default number of tokens.
    """

    def __init__(
        self, prices: Prices, max_cost: float | None = None, max_tokens: int | None = None
    ) -> None:
        self.prices = prices
        self.max_cost = DEFAULT_MAX_COST if max_cost is None else max_cost
        self._is_cost_given = max_cost is not None
        self._max_tokens = max_tokens
        self._spent: list[_Charge] = []
        self._in_flight: dict[Flow, _Reservation] = {}
        self._settled = asyncio.Event()
        self._bounds: dict[str, InputBound] = {}
        # For a name such as an Azure deployment's, the model that a record shows behind it.
        self._answered_as: dict[str, str] = {}
        # The addresses that requests went to. One may charge more for a model than its maker.
        self._upstreams: set[str] = set()
        self._recorded_input = 0

    @property
    def tokens(self) -> Tokens:
        return Tokens.total(each.used for each in self._spent)

    @property
    def cost(self) -> float | None:
        costs = [each.cost for each in self._spent if any(each.used)]
        return None if None in costs else sum(filter(None, costs), 0.0)

    @property
    def uncounted(self) -> int:
        """How many requests the provider gave no full count for. Each stands at its worst case."""
        return sum(not each.is_counted for each in self._spent)

    def start_from(self, request: HttpRequest, sent: int, answered_as: str | None) -> None:
        """Take in that a provider once counted `sent` input tokens for this request.

        `answered_as` is the model that answered, or None if the request is now for another.
        """
        model = request.prompt.model or ""
        self._recorded_input = sent
        if answered_as:
            self._answered_as[model] = answered_as
        if sent:
            sent = max(sent, estimated_tokens(request.prompt))
            if answered_as is None:
                # Another model may divide the text more finely, and counts images in its own way.
                self._bound(model).learn(request.json, 2 * sent, covers_media=False)
            else:
                self._bound(model).learn(request.json, sent)

    def likely(self, request: Request) -> tuple[int, float | None]:
        """The input tokens and the cost that a request will probably have."""
        sent = max(estimated_tokens(request), self._recorded_input)
        rates = self._rates(request.model or "", sent)
        return sent, rates.cost(Tokens(0, _USUAL_OUTPUT, 0, sent)) if rates else None

    def cap_text(self, model: str | None) -> str:
        caps = [f"--max-cost {_as_given(self.max_cost)}"] if self._rates(model or "") else []
        if (most := self._token_cap(is_priced=bool(caps))) is not None:
            caps.append(f"--max-tokens {most:,}")
        return " or ".join(caps)

    def check_priced(self, model: str) -> None:
        """Raises an AxError if --max-cost was given, and cannot be kept for this model."""
        if self._is_cost_given and not self._rates(model):
            recovery = (
                "Give its price under [prices] in shelfscope.toml, "
                "or use --max-tokens in place of --max-cost."
            )
            subject = f"{model or 'the model'} has no known price"
            raise AxError(E_CONFIG, "keep to --max-cost", subject, recovery)

    async def request(self, flow: Flow) -> None:
        """Wait for room. Raises an AxError if there is none even with nothing in flight."""
        if not flow.destination:
            return
        if not flow.request.is_turn:
            if flow.request.method == "POST" and _BILLED_PATH.search(flow.request.path):
                flow.response = own_error(403, "a trial pays only for a model's turns")
            return
        self.check_priced(flow.request.prompt.model or "")
        self._upstreams.add(flow.upstream)
        while True:
            request, worst = self._within_the_cap(flow)
            reserved = [each.worst for each in self._in_flight.values()]
            if not reserved or not self._cap_passed_by(worst, reserved):
                break
            self._settled.clear()
            await self._settled.wait()
        self._in_flight[flow] = _Reservation(worst, flow.request)
        flow.request = request
        if flow.tried:
            cap = request.cap if isinstance(request, LoweredRequest) else ""
            flow.tried = replace(flow.tried, lowered_for=cap)
        flow.is_held = True

    def done(self, flow: Flow) -> None:
        if reservation := self._in_flight.pop(flow, None):
            self._spent.append(self._charge_for(flow, reservation))
            if flow.is_retried:
                flow.request = reservation.original
            self._settled.set()

    def _within_the_cap(self, flow: Flow) -> tuple[HttpRequest, _Charge]:
        """The request as it fits in what is not yet spent, and its worst case."""
        request = flow.request
        model, body = request.prompt.model or "", request.json
        limit = output_limit(request, flow.upstream)
        sent = self._bound(model).most(body)

        def worst(each: int) -> _Charge:
            return self._worst_case(request, sent, each * limit.answers)

        whole = worst(limit.most or context_window(model))
        if not self._cap_passed_by(whole):
            if self.uncounted and (asking := _asking_for_usage(request, body)) != body:
                request = request.with_json(asking)
            return request, whole
        most = limit.most or accepted_limit(model)
        lengths = range(limit.least, most + 1)
        fitting = bisect_left(lengths, True, key=lambda n: bool(self._cap_passed_by(worst(n))))
        if not fitting:
            raise self._no_room(request, worst(min(limit.least, most)))
        each = lengths[fitting - 1]
        body = limit.lowered_to(each)
        if self.uncounted or "max_completion_tokens" in body:
            body = _asking_for_usage(request, body)
        new = request.with_json(body)
        cap = self._cap_passed_by(whole)
        lowered = LoweredRequest(new.method, new.path, new.headers, new.body, new.query, cap=cap)
        return lowered, worst(each)

    def _no_room(self, request: HttpRequest, least: _Charge) -> AxError:
        subject = f"the next request could pass the cap, {self._cap_passed_by(least)}"
        needs = f"Its input may be {least.used.sent:,} tokens"
        if self._bound(request.prompt.model or "").has_unknown_size(request.json):
            needs += ", because the size of a file or of stored input in it is not recorded"
        if least.cost is not None:
            needs += f", so it needs {dollars(least.cost)} or more"
        return AxError(E_GATE_DENIED, "go on", subject, f"{needs}. Raise the cap.")

    def _charge_for(self, flow: Flow, reservation: _Reservation) -> _Charge:
        """The provider's count, with the worst case for whatever it did not count."""
        answer, worst = answer_of(flow), reservation.worst.used
        used, request = answer.tokens, reservation.original
        was_turned_away = flow.response is not None and flow.response.status in _TURNED_AWAY
        was_never_sent = flow.is_unreachable and _NEVER_CONNECTED.search(flow.broken)
        # A stream that broke off has only the count that it began with.
        is_whole = not (answer.error or flow.broken)
        if is_whole and used.sent:
            self._bound(request.prompt.model or "").learn(request.json, used.sent)
        has_output_count = used.output or not answer.blocks
        if was_turned_away or was_never_sent or (is_whole and used.sent and has_output_count):
            rates = self._request_rates(request, used.sent)
            if rates is None:
                return _Charge(used, None, is_counted=True)
            sale = Sale(request.prompt.model or "", 0, False, answer.model, flow.upstream)
            billed = self.prices.billed(sale, used, answer.billing)
            return _Charge(used, max(rates.cost(used), billed or 0), is_counted=True)
        return self._worst_case(request, max(used.sent, worst.sent), max(used.output, worst.output))

    def _worst_case(self, request: HttpRequest, sent: int, output: int) -> _Charge:
        """All the input is priced as uncached or as a cache write, whichever is dearer."""
        used, rates = Tokens(sent, output), self._request_rates(request, sent)
        if rates is None:
            return _Charge(used, None)
        return _Charge(used, rates._replace(input=max(rates.input, rates.cache_write)).cost(used))

    def _cap_passed_by(self, new: _Charge, reserved: Sequence[_Charge] = ()) -> str:
        """The cap that `new` would pass, beside what is spent and `reserved`. Empty if none."""
        every = [*self._spent, *reserved, new]
        if sum(each.cost or 0 for each in every) > self.max_cost:
            return f"--max-cost {_as_given(self.max_cost)}"
        most = self._token_cap(is_priced=all(each.cost is not None for each in every))
        if most is not None and sum(sum(each.used) for each in every) > most:
            return f"--max-tokens {most:,}"
        return ""

    def _token_cap(self, is_priced: bool) -> int | None:
        if self._max_tokens is None and not is_priced:
            return DEFAULT_MAX_TOKENS
        return self._max_tokens

    def _bound(self, model: str) -> InputBound:
        return self._bounds.setdefault(model, InputBound(model))

    def _rates(self, model: str, sent: int = 0, is_hour_cache: bool = False) -> Rates | None:
        """The dearest rates of the model that is asked for or that answered, at any address."""
        names = model, self._answered_as.get(model)
        tariffs = [self.prices.tariff(name, 0, is_hour_cache) for name in names]
        if any(tariffs):
            sales = (Sale(model, 0, is_hour_cache, upstream=each) for each in self._upstreams)
            tariffs += map(self.prices.tariff_of, sales)
        known = [tariff.rates(sent) for tariff in tariffs if tariff]
        return Rates._make(map(max, zip(*known, strict=True))) if known else None

    def _request_rates(self, request: HttpRequest, sent: int) -> Rates | None:
        is_hour_cache = bool(_HOUR_CACHE.search(request.content))
        rates = self._rates(request.prompt.model or "", sent, is_hour_cache)
        factor = prod(times for key, value, times in _SURCHARGES if request.json.get(key) == value)
        return Rates._make(rate * factor for rate in rates) if rates else None


def _asking_for_usage(request: HttpRequest, body: Record) -> Record:
    """A Chat stream has no count unless it asks for one, and so would stand at its worst case."""
    if request.wire is not FORMATS["openai"] or not body.get("stream"):
        return body
    options = record_of(body.get("stream_options")) | {"include_usage": True}
    return body | {"stream_options": options}


def _as_given(cap: float) -> str:
    """A cap in dollars. It is not rounded, as the user must recognise the value that they gave."""
    if cap == round(cap, 2):
        return f"${cap:,.2f}"
    return f"${cap:.10f}".rstrip("0")
