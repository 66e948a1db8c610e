"""The Replay addon, which answers requests from a recording."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from shelfscope.base.jsontext import Record
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.proxy.addons.script import as_from_provider, encoded
from shelfscope.proxy.flow import Flow, HttpRequest, own_error
from shelfscope.proxy.matching import Difference, Matcher, differences
from shelfscope.proxy.session import Addon
from shelfscope.runs.exchange import Exchange, StoredExchange
from shelfscope.runs.model import Answerer, Run

_DIFFERS = ProviderError(
    400, "invalid_request_error", "shelfscope: this request differs from the recording"
)


class RecordedTurn(NamedTuple):
    """A turn that a replay can answer: its run's id, its number there, and its exchange."""

    run: str
    number: int
    stored: StoredExchange

    @property
    def exchange(self) -> Exchange:
        return self.stored.exchange

    @property
    def body(self) -> Record:
        body = self.stored.body()
        return body.value if body else {}


class Mismatch(NamedTuple):
    """A request that the recording does not hold.

    `nearest` is the waiting turn that is most like it, and `differences` are from that turn. If no
    turn was waiting, `nearest` is None.
    """

    nearest: RecordedTurn | None
    differences: tuple[Difference, ...] = ()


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
    """

    def __init__(
        self,
        turns: Sequence[RecordedTurn],
        matcher: Matcher | None = None,
        on_mismatch: Callable[[], None] = lambda: None,
        then_live: bool = False,
    ) -> None:
        self.mismatch: Mismatch | None = None
        self._matcher = matcher or Matcher()
        self._on_mismatch = on_mismatch
        self._then_live = then_live
        self._waiting: dict[bytes, deque[RecordedTurn]] = defaultdict(deque)
        for turn in turns:
            queue = self._waiting[self._matcher.digest(turn.exchange.path, turn.body)]
            # A request that failed and was retried is answered with the retry's response.
            if queue and (queue[-1].exchange.status != 200 or queue[-1].exchange.broken):
                queue.pop()
            queue.append(turn)

    def unasked(self) -> list[RecordedTurn]:
        """The turns that no request has matched, oldest first."""
        return _oldest_first(turn for queue in self._waiting.values() for turn in queue)

    async def request(self, flow: Flow) -> None:
        if not flow.request.is_turn:
            return
        try:
            self._answer(flow)
        except ValueError as error:
            flow.response = own_error(400, str(error))

    def _answer(self, flow: Flow) -> None:
        """Raises ValueError if the request's body cannot be read."""
        request = flow.request
        if self.mismatch is None:
            if queue := self._waiting.get(self._matcher.digest(request.path, request.json)):
                stored = queue.popleft().stored
                exchange = stored.exchange
                content_type = exchange.content_type or "application/json"
                status = exchange.status or 502
                response = as_from_provider(status, content_type, stored.raw_response() or b"")
                flow.answer(response, Answerer.REPLAY)
                return
            self.mismatch = self._mismatch_of(request)
            self._on_mismatch()
        if not self._then_live:
            flow.answer(encoded(Response(error=_DIFFERS), request), Answerer.REPLAY)

    def _mismatch_of(self, request: HttpRequest) -> Mismatch:
        """Compare the request with each run's next turn, and keep the nearest."""
        next_turns: dict[str, RecordedTurn] = {}
        for turn in self.unasked():
            next_turns.setdefault(turn.run, turn)
        new = self._matcher.values(request.path, request.json)
        candidates = []
        for turn in next_turns.values():
            old = self._matcher.values(turn.exchange.path, turn.body)
            candidates.append(Mismatch(turn, differences(old, new)))
        return min(candidates, key=_distance, default=Mismatch(None))


def _distance(mismatch: Mismatch) -> int:
    return sum(difference.changed_lines for difference in mismatch.differences)


def _oldest_first(turns: Iterable[RecordedTurn]) -> list[RecordedTurn]:
    return sorted(turns, key=lambda turn: turn.exchange.time_ms or 0)
