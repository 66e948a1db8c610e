"""The Session that a trial's requests go through: announced, retried, capped and recorded."""

import time
from collections.abc import Callable
from urllib.parse import urlsplit

from shelfscope.base.text import count
from shelfscope.prompts.prices import dollars
from shelfscope.prompts.request import Request
from shelfscope.prompts.wire import WireFormat, read_response
from shelfscope.proxy.addons.save import Save
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.flow import Flow, HttpResponse
from shelfscope.proxy.outbound import Outbound
from shelfscope.proxy.session import Addon, Session
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.trials.cap.budget import Budget, LoweredRequest
from shelfscope.trials.retry import Retry
from shelfscope.trials.samples import Sample, cut_off_under

_SECONDS_BETWEEN_UPDATES = 0.05


class Sender:
    """The addons that all the requests of one command share.

    `say` gets a notice before the first request, which expects `planned` of them.
    """

    def __init__(
        self,
        budget: Budget,
        writer: RecordingWriter,
        timeout: float,
        planned: int,
        say: Callable[[str], None],
    ) -> None:
        self.budget = budget
        self.writer = writer
        self.timeout = timeout
        self._addons = [_Announce(budget, planned, say), Retry(timeout, say), budget, Save(writer)]

    def session(self, outbound: Outbound, *first: Addon) -> Session:
        """A Session with the addons `first`, and then the shared ones."""
        return Session([*first, *self._addons], outbound, forwarded_as=Answerer.TRIAL)


async def ask(session: Session, flow: Flow, on_text: Callable[[str], None] | None = None) -> Flow:
    """Send one turn, and return its finished flow. Raises an AxError that names the cause.

    `on_text` gets the answer's text so far, as it arrives.
    """
    if on_text:
        flow.on_progress = _text_so_far(flow.request.wire, on_text)
    flow = await session.run(flow)
    if flow.refusal:
        raise flow.refusal
    return flow


def cut_off_by_the_cap(flow: Flow) -> Sample | None:
    """An undecided sample, if the answer reached a limit that we set. Its call may be partial."""
    if not isinstance(flow.request, LoweredRequest):
        return None
    return cut_off_under(flow.request.cap, answer_of(flow))


def _text_so_far(
    wire: WireFormat, on_text: Callable[[str], None]
) -> Callable[[HttpResponse], None]:
    shown_at = 0.0

    def on_progress(response: HttpResponse) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > _SECONDS_BETWEEN_UPDATES:
            on_text(read_response(wire, bytes(response.body)).text)
            shown_at = time.monotonic()

    return on_progress


def spending_notice(
    address: str, request: Request, samples: int, budget: Budget, is_one_turn: bool = False
) -> str:
    """Where the prompt goes, and about what that costs.

    Unless it `is_one_turn`, a sample may go on to further requests, which cannot be foreseen.
    """
    model = request.model or ""
    sent, each = budget.likely(request)
    cost = "Its price is unknown"
    if each is not None:
        cost = f"About {dollars(each * samples)} at list prices"
        cost += "" if is_one_turn else ", if a sample is one request"
    parts = urlsplit(address)
    origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    return (
        f"Sending about {sent:,} tokens to {model} at {origin}, {count(samples, 'time')}. {cost}. "
        f"It stops at {budget.cap_text(model)}."
    )


class _Announce(Addon):
    """Gives the spending notice before the first turn is sent."""

    def __init__(self, budget: Budget, planned: int, say: Callable[[str], None]) -> None:
        self._budget = budget
        self._planned = planned
        self._say = say
        self._is_announced = False

    async def request(self, flow: Flow) -> None:
        if self._is_announced or flow.tries > 1 or not (flow.request.is_turn and flow.destination):
            return
        prompt = flow.request.prompt
        # A host may first ask a small model for a route or a title, with no tools.
        self._is_announced = bool(prompt.tools) or not flow.host
        self._say(spending_notice(flow.upstream, prompt, self._planned, self._budget))
