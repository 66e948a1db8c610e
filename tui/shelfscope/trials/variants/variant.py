"""A variant: the raw body of a recorded turn, changed or not, and where to send it."""

from typing import NamedTuple

from shelfscope.analysis.runs.turn_context import recorded_request
from shelfscope.base.jsontext import Record, record_of, text_of
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.request import Request
from shelfscope.prompts.wire import FORMATS, WireFormat, format_of
from shelfscope.prompts.wire.content import ContentReader
from shelfscope.runs.exchange import TriedTurn
from shelfscope.runs.model import Run
from shelfscope.runs.record_lines import parse
from shelfscope.trials.again import Resend, resend
from shelfscope.trials.carry import in_another_format
from shelfscope.trials.endpoint import Endpoint

# The address in the record of a request that a script answered. Nothing is ever sent there.
_NOWHERE = "http://scripted.invalid"


class Variant(NamedTuple):
    """A request to measure.

    `body` is in the format `wire` that the turn was recorded in, whichever model it goes to.
    `unchanged` is how the recorded request itself would be sent.
    """

    body: Record
    wire: WireFormat
    unchanged: Resend

    @property
    def model(self) -> str:
        """The model that it goes to, as FORMAT:NAME."""
        return f"{self.unchanged.to.format}:{self.unchanged.to.model}"

    @property
    def request(self) -> Request:
        """The body, parsed. Its pointers lead into `body`."""
        return self.wire.parse_request(self.body, "", ContentReader())

    def with_body(self, body: Record) -> "Variant":
        """The same turn with a changed body."""
        if body == self.body:
            return self
        return Variant(body, self.wire, self.unchanged.marked_as_changed())

    def as_typed(self, body: Record) -> "Variant":
        """A variant that sends the user's own edit of `resend().body`, with the model it names."""
        to = self.unchanged.to
        to = to._replace(model=text_of(body.get("model")) or to.model)
        unchanged = self.unchanged._replace(to=to)
        if body != self.resend().body:
            unchanged = unchanged.marked_as_changed()
        return Variant(body, to.wire, unchanged)

    def resend(self) -> Resend:
        """What is sent. The body is encoded anew only for a model that takes another format."""
        to = self.unchanged.to
        if to.wire is not self.wire:
            # Gemini's path, and not its body, says whether the answer is streamed.
            is_streamed = self.unchanged.flow()[0].request.prompt.is_streamed
            carried, _ = in_another_format(self.request._replace(is_streamed=is_streamed), to)
            _, body = to.encode(carried)
        elif to.format == "gemini":
            body = record_of(self.body.get("request")) or self.body
        else:
            body = self.body | {"model": to.model}
        return self.unchanged._replace(body=body)


def recorded_variant(run: Run, turn: int, host_env: HostEnvironment) -> Variant:
    """The turn as it was recorded, for the upstream that `again.resend` chooses.

    Raises an AxError if the record lacks the request, or if no key is set for that upstream.
    """
    unchanged = resend(run, turn, host_env)._replace(tried=TriedTurn(run.id, turn))
    recorded = recorded_request(run, turn)
    if body := parse(recorded.raw or b""):
        return Variant(body, format_of(body, recorded.path), unchanged)
    return Variant(unchanged.body, unchanged.to.wire, unchanged)


def scripted_variant(run: Run, turn: int, model: str) -> Variant:
    """The turn as it was recorded, for an addon that answers as `model`. It needs no key."""
    recorded = recorded_request(run, turn)
    body = parse(recorded.raw or b"")
    wire = format_of(body, recorded.path) if body else FORMATS["anthropic"]
    name = next(name for name, each in FORMATS.items() if each is wire)
    to = Endpoint(name, model, _NOWHERE, {})
    path, encoded = to.encode(recorded.request)
    unchanged = Resend(to, path, encoded, {}, tried=TriedTurn(run.id, turn))
    variant = Variant(body or encoded, wire, unchanged)
    return variant._replace(unchanged=variant.resend())
