"""Brings an edited prompt to the model when the provider holds the earlier messages.

With `previous_response_id`, the provider goes on from the recorded run's input, which has the old
system messages. So if those have changed, the first live request carries its whole history.
"""

from typing import NamedTuple

from shelfscope.base.jsontext import Record, records_of
from shelfscope.prompts.request import BlockKind, Request
from shelfscope.prompts.response import Response
from shelfscope.prompts.wire import openai_responses
from shelfscope.proxy.flow import HttpRequest


class _Held(NamedTuple):
    """The input items up to the end of one response, and whether the provider's copy differs."""

    items: list[Record]
    is_edited: bool


class HeldHistory:
    """What the provider would hold for each replayed response, had it really been asked."""

    def __init__(self) -> None:
        self._by_response: dict[str, _Held] = {}

    def add(self, request: HttpRequest, recorded: Request, answer: Response) -> None:
        """Note that `request` got the answer that was once given to `recorded`."""
        if request.wire is not openai_responses or not answer.id:
            return
        before = self._before(request)
        spoken = tuple(block for block in answer.blocks if block.kind is not BlockKind.REASONING)
        output = openai_responses.encode_request(Request(spoken))[1]["input"]
        is_edited = before.is_edited or _held_text(request.prompt) != _held_text(recorded)
        self._by_response[answer.id] = _Held([*before.items, *_input(request), *output], is_edited)

    def to_send(self, request: HttpRequest) -> HttpRequest:
        """The request itself or, if the provider's history is out of date, one with all of it."""
        before = self._before(request)
        if not before.is_edited:
            return request
        body = request.json | {"input": [*before.items, *_input(request)]}
        del body["previous_response_id"]
        return request.with_json(body)

    def _before(self, request: HttpRequest) -> _Held:
        return self._by_response.get(request.prompt.previous_response_id or "", _Held([], False))


def _input(request: HttpRequest) -> list[Record]:
    given = request.json.get("input")
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    return list(records_of(given))


def _held_text(request: Request) -> list[str]:
    """The text that the provider keeps. It does not keep `instructions`."""
    return [block.text for block in request.blocks if not block.pointer.startswith("/instructions")]
