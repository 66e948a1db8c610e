"""The Script addon, which answers in the model's place."""

from collections.abc import Callable
from typing import NamedTuple

from shelfscope.base.jsontext import Record
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import Response
from shelfscope.prompts.wire import write_response
from shelfscope.prompts.wire.values import new_id
from shelfscope.proxy.flow import Flow, HttpRequest, HttpResponse, own_error
from shelfscope.proxy.session import Addon
from shelfscope.runs.model import Answerer


class Received(NamedTuple):
    """One request for a turn, as a script sees it: with no credential.

    `path` has no query. `raw` is the body, `body` is that as JSON, and `request` is its prompt.
    """

    path: str
    user_agent: str
    raw: bytes
    body: Record
    request: Request


# Gives the model's response to a request, or None to leave the client waiting.
Answer = Callable[[Received], Response | None]


class Script(Addon):
    """Answers every request for a turn with what `answer` gives."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    async def request(self, flow: Flow) -> None:
        request = flow.request
        if not request.is_turn:
            return
        try:
            body = request.json
        except ValueError as error:
            flow.response = own_error(400, str(error))
            return
        agent = request.header("user-agent")
        answer = self._answer(Received(request.path, agent, request.content, body, request.prompt))
        if answer is None:
            flow.is_withheld = True
        else:
            flow.answer(encoded(answer, request), Answerer.STAND_IN)


def encoded(answer: Response, request: HttpRequest) -> HttpResponse:
    """A model's answer in the format that the request asked for."""
    answer = answer._replace(model=answer.model or request.prompt.model or "")
    status = answer.error.status if answer.error else 200
    content_type, body = write_response(request.wire, answer, request.prompt.is_streamed)
    return as_from_provider(status, content_type, body)


def as_from_provider(status: int, content_type: str, body: bytes) -> HttpResponse:
    """A whole response, with the headers that a provider's clients expect."""
    headers = (("Content-Type", content_type), ("request-id", new_id("req")))
    return HttpResponse(status, headers, bytearray(body))
