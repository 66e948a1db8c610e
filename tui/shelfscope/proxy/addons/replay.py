"""The Replay addon, which answers requests from a recording."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from shelfscope.base.jsontext import Record
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.prompts.wire import is_turn
from shelfscope.proxy.addons.save import host_of
from shelfscope.proxy.addons.script import as_from_provider, encoded
from shelfscope.proxy.flow import Flow, HttpRequest, HttpResponse, own_error
from shelfscope.proxy.matching import Difference, Matcher
from shelfscope.proxy.other_requests import Endpoint, comparable_body
from shelfscope.proxy.result_order import with_results_in_order
from shelfscope.proxy.session import Addon
from shelfscope.runs.exchange import Exchange, StoredExchange
from shelfscope.runs.model import Answerer, Run

_DIFFERS = ProviderError(
    400, "invalid_request_error", "shelfscope: this request differs from the recording"
)
_Key = tuple[Endpoint | None, bytes]


class RecordedTurn(NamedTuple):
    """A request that a replay can answer: its run's id, its number there, and its exchange.

    A request that asks for no turn, such as for embeddings, is in no run, so `run` is empty.
    """

    run: str
    number: int
    stored: StoredExchange

    @property
    def exchange(self) -> Exchange:
        return self.stored.exchange

    @property
    def endpoint(self) -> Endpoint | None:
        """What it asks for, or None if that is a turn."""
        exchange = self.exchange
        return None if is_turn(exchange.method, exchange.path) else Endpoint.of_exchange(exchange)

    @property
    def body(self) -> Record:
        if self.endpoint:
            return comparable_body(self.stored.raw_request() or b"")
        body = self.stored.body()
        return body.value if body else {}


class Mismatch(NamedTuple):
    """A request that the recording does not hold.

    `nearest` is the waiting turn that is most like it, and `differences` are from that turn. If no
    turn was waiting, `nearest` is None. `endpoint` is set if the request asked for no turn.
    `path` and `body` are the request's own, with its results in the order that was compared.
    """

    nearest: RecordedTurn | None
    differences: tuple[Difference, ...] = ()
    endpoint: Endpoint | None = None
    path: str = ""
    body: Record | None = None


def recorded_turns(runs: Iterable[Run]) -> list[RecordedTurn]:
    """Every turn of these recorded runs, oldest first."""
    turns = []
    for run in runs:
        for number, turn in enumerate(run.turns):
            if stored := run.exchange_at(turn):
                turns.append(RecordedTurn(run.id, number, stored))
    return _oldest_first(turns)


class Replay(Addon):
    """Answers each request that matches one of `turns`, in any order, and each turn only once.

    The first request that matches none sets `mismatch`, and calls `on_mismatch`. From then on
    every turn is refused or, with `then_live`, left for the Session to forward.

    A look-up, such as of the list of models, is answered any number of times. With `is_host`, an
    unknown request that asks for no turn is no mismatch, because a host sends those at will. The
    same holds for a request whose User-Agent matches a pattern in `hosts`.
    """

    def __init__(
        self,
        turns: Sequence[RecordedTurn],
        matcher: Matcher | None = None,
        on_mismatch: Callable[[], None] = lambda: None,
        then_live: bool = False,
        is_host: bool = False,
        hosts: Mapping[str, str] | None = None,
    ) -> None:
        self.mismatch: Mismatch | None = None
        # How many requests were answered from the recording.
        self.answered = 0
        self._matcher = matcher or Matcher()
        self._on_mismatch = on_mismatch
        self._then_live = then_live
        self._is_host = is_host
        self._hosts = hosts or {}
        self._counts_tokens = any(turn.endpoint and turn.endpoint.counts_tokens for turn in turns)
        self._waiting: dict[_Key, deque[RecordedTurn]] = defaultdict(deque)
        self._last_look_ups: dict[_Key, RecordedTurn] = {}
        for turn in turns:
            queue = self._waiting[self._key(turn.endpoint, turn.exchange.path, turn.body)]
            # A request that failed and was retried is answered with the retry's response.
            if queue and (_has_failed(queue[-1].exchange)):
                queue.pop()
            queue.append(turn)

    def unasked(self) -> list[RecordedTurn]:
        """The turns that no request has matched, oldest first."""
        return _oldest_first(turn for queue in self._waiting.values() for turn in queue)

    async def request(self, flow: Flow) -> None:
        request = flow.request
        if request.header("upgrade"):
            # The Session turns a WebSocket away, as it did when the recording was made.
            return
        endpoint = None if request.is_turn else Endpoint.of_flow(flow)
        if self.mismatch is None:
            body = _body_of(request)
            if turn := self._take(self._key(endpoint, request.path, body)):
                self.answered += 1
                flow.answer(recorded_response(turn.stored), Answerer.REPLAY)
                return
            if endpoint and self._may_be_unknown(endpoint, request):
                return
            self.mismatch = self._mismatch_of(endpoint, request.path, body)
            self._on_mismatch()
        if not self._then_live:
            flow.answer(_refusal(request), Answerer.REPLAY)

    def _key(self, endpoint: Endpoint | None, path: str, body: Record) -> _Key:
        """A key that is equal for two requests if they match."""
        return endpoint, self._matcher.digest(path, body)

    def _take(self, key: _Key) -> RecordedTurn | None:
        queue = self._waiting.get(key)
        if not queue:
            return self._last_look_ups.get(key)
        turn = queue.popleft()
        if turn.endpoint and turn.endpoint.is_look_up:
            self._last_look_ups[key] = turn
        return turn

    def _may_be_unknown(self, endpoint: Endpoint, request: HttpRequest) -> bool:
        if self._is_host or host_of(request.header("user-agent"), self._hosts):
            return True
        # A recording from release 0.3.0 holds no token counts, even if its agent asked for some.
        return endpoint.counts_tokens and not self._counts_tokens

    def _mismatch_of(self, endpoint: Endpoint | None, path: str, body: Record) -> Mismatch:
        """Compare the request with the waiting turn most like it, or the oldest of several."""
        waiting = [turn for turn in self.unasked() if turn.endpoint == endpoint]
        if not waiting:
            return Mismatch(None, (), endpoint)
        pieces = self._matcher.pieces(body)
        unshared = [len(pieces ^ self._matcher.pieces(turn.body)) for turn in waiting]
        fewest = min(unshared)
        ordered = with_results_in_order(body)
        candidates = []
        for turn, how_many in zip(waiting, unshared, strict=True):
            if how_many == fewest:
                found = self._matcher.differences(turn.exchange.path, turn.body, path, body)
                candidates.append(Mismatch(turn, found, endpoint, path, ordered))
        return min(candidates, key=_distance)


def _has_failed(exchange: Exchange) -> bool:
    return not 200 <= exchange.status < 300 or bool(exchange.broken)


def _body_of(request: HttpRequest) -> Record:
    """The body to compare. One that cannot be decoded matches nothing, and says why."""
    try:
        return comparable_body(request.content)
    except ValueError as error:
        return {"unreadable": str(error)}


def recorded_response(stored: StoredExchange) -> HttpResponse:
    """A recorded response, byte for byte."""
    exchange = stored.exchange
    content_type = exchange.content_type or "application/json"
    return as_from_provider(exchange.status or 502, content_type, stored.raw_response() or b"")


def _refusal(request: HttpRequest) -> HttpResponse:
    """The error for a request that differs, in its provider's format if it has one."""
    if request.is_turn:
        with contextlib.suppress(ValueError):
            return encoded(Response(error=_DIFFERS), request)
    return own_error(400, "this request differs from the recording")


def _distance(mismatch: Mismatch) -> int:
    return sum(difference.changed_lines for difference in mismatch.differences)


def _oldest_first(turns: Iterable[RecordedTurn]) -> list[RecordedTurn]:
    return sorted(turns, key=lambda turn: turn.exchange.time_ms or 0)
