"""The Fork addon, which answers from a recording up to a turn, and then lets requests through."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from shelfscope.base.sequences import shared_length
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.prompts.wire import format_of, parse_request
from shelfscope.prompts.wire.content import ContentReader
from shelfscope.proxy.addons.replay import RecordedTurn, Replay, recorded_response
from shelfscope.proxy.addons.script import encoded
from shelfscope.proxy.flow import Flow, HttpRequest, HttpResponse
from shelfscope.proxy.forking.conversation import Conversation, ConversationReader
from shelfscope.proxy.forking.held_history import HeldHistory
from shelfscope.proxy.forking.plan import ForkPlan, recorded_answer
from shelfscope.proxy.matching import Difference, Matcher
from shelfscope.proxy.session import Addon
from shelfscope.runs.model import Answerer

# Below this likeness, two system prompts are not taken for versions of one.
_LEAST_LIKENESS = 0.3


class Departure(NamedTuple):
    """A turn before the fork's point at which the agent said something else."""

    turn: RecordedTurn
    difference: Difference


@dataclass(eq=False)
class _Waiting:
    """A recorded turn that the agent has not yet asked for."""

    turn: RecordedTurn
    conversation: Conversation
    is_kept: bool
    is_side_request: bool

    def may_be(self, sent: Conversation) -> bool:
        """False if one of the two is a side request, such as for a title, and the other is not."""
        if self.conversation.likeness(sent) >= _LEAST_LIKENESS:
            return True
        if sent.request.tools:
            return not self.is_side_request
        return not self.conversation.request.tools


class Fork(Addon):
    """Answers each request whose conversation is that of one of the plan's kept turns.

    It goes live at the plan's point, or at an earlier `departure`, and stays live. A side request
    never ends the replay, and may be answered late, because it runs beside the conversation.
    """

    def __init__(self, plan: ForkPlan, matcher: Matcher) -> None:
        self.plan = plan
        self.is_live = False
        self.departure: Departure | None = None
        self._others = Replay(plan.others, matcher, then_live=True, is_host=True)
        self._reader = ConversationReader(matcher, bool(plan.runs[plan.point.run].host))
        self._history = HeldHistory()
        # The agent's own request, for each flow whose request was replaced.
        self._as_sent: dict[str, HttpRequest] = {}
        self._waiting: list[_Waiting] = []
        content = ContentReader()
        for place, turn in enumerate([*plan.kept, *plan.later]):
            conversation = self._reader.read(parse_request(turn.body, turn.exchange.path, content))
            is_side_request = plan.runs[turn.run].is_side_request
            is_kept = place < len(plan.kept)
            self._waiting.append(_Waiting(turn, conversation, is_kept, is_side_request))
        self._at_point = self._waiting[len(plan.kept)]

    async def request(self, flow: Flow) -> None:
        request = flow.request
        if not request.is_turn:
            if not self.is_live:
                await self._others.request(flow)
            return
        try:
            sent = self._reader.read(request.prompt)
        except ValueError:
            # The provider will tell the agent what is wrong with its request.
            return
        if found := self._take(sent):
            answer = recorded_answer(found.turn.stored)
            self._history.add(request, found.conversation.request, answer)
            flow.answer(_response(found, answer, request), Answerer.REPLAY)
        elif (whole := self._history.to_send(request)) is not request:
            self._as_sent[flow.id] = request
            flow.request = whole

    async def response(self, flow: Flow) -> None:
        """Put the agent's own request back, so that the recording's turns stay linked."""
        flow.request = self._as_sent.pop(flow.id, flow.request)

    def _take(self, sent: Conversation) -> _Waiting | None:
        """The kept turn that answers `sent`. If there is none, decide whether to go live."""
        waiting = self._waiting
        if self.is_live:
            waiting = [each for each in waiting if each.is_side_request and not self.departure]
        same = [w for w in waiting if w.conversation.said == sent.said and w.may_be(sent)]
        if not same:
            if not self.is_live:
                self._note_unknown(sent)
            return None
        # Several agents may be given the same words, so the prompt tells them apart.
        found = max(_first_of_each_run(same), key=lambda each: each.conversation.likeness(sent))
        self._waiting.remove(found)
        if found.is_kept:
            return found
        if found.turn.run == self.plan.point.run:
            self.is_live = True
        return None

    def _note_unknown(self, sent: Conversation) -> None:
        """Go live, unless `sent` is a side request. The nearest turn says where it departs."""
        expected = [each for each in self._waiting if each.is_kept or each is self._at_point]
        shared = {
            each: shared_length(each.conversation.said, sent.said)
            for each in expected
            if each.may_be(sent)
        }
        if not shared:
            return
        most = max(shared.values())
        nearest = max(
            _first_of_each_run(each for each in shared if shared[each] == most),
            key=lambda each: each.conversation.likeness(sent),
        )
        if nearest.is_side_request and nearest.is_kept:
            return
        self.is_live = True
        difference = nearest.conversation.difference(sent)
        if nearest.is_kept and difference:
            self.departure = Departure(nearest.turn, difference)


def _first_of_each_run(turns: Iterable[_Waiting]) -> list[_Waiting]:
    first: dict[str, _Waiting] = {}
    for each in turns:
        first.setdefault(each.turn.run, each)
    return list(first.values())


def _response(found: _Waiting, answer: Response, request: HttpRequest) -> HttpResponse:
    """The recorded bytes or, if the agent now asks for another form, the answer in that form."""
    exchange = found.turn.exchange
    if answer.error and exchange.broken:
        # Half a stream with a clean end would pass for a whole answer.
        return encoded(Response(error=ProviderError(502, "api_error", exchange.broken)), request)
    is_same_format = format_of({}, exchange.path) is request.wire
    if is_same_format and found.conversation.request.is_streamed == request.prompt.is_streamed:
        return recorded_response(found.turn.stored)
    if not is_same_format:
        # Each provider has its own words for why an answer ended.
        answer = answer._replace(stop_reason="")
    return encoded(answer, request)
