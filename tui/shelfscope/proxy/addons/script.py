"""The Script addon, which answers in the model's place."""

import re
from collections.abc import Callable
from typing import NamedTuple

from shelfscope.base.jsontext import (
    Record,
    compact,
    dig,
    record_of,
    records_of,
    strings_of,
    text_of,
)
from shelfscope.prompts.output_schema import output_schema, wants_json
from shelfscope.prompts.request import BlockKind, Request, SentTool
from shelfscope.prompts.response import Response, reply
from shelfscope.prompts.schema_example import example_of
from shelfscope.prompts.wire import write_response
from shelfscope.prompts.wire.values import new_id
from shelfscope.proxy.flow import Flow, HttpRequest, HttpResponse, own_error
from shelfscope.proxy.made_up_vectors import asks_for_vectors, made_up_vectors
from shelfscope.proxy.session import Addon
from shelfscope.runs.model import Answerer

STAND_IN_TEXT = "This is shelfscope's stand-in. No model was asked."
# The tools through which frameworks take an agent's final answer. They do nothing else.
_ANSWER_TOOL = re.compile(r"final_(result|answer|output)(_\w+)?|json|extract-\d+")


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


class Embeddings(Addon):
    """Answers every request for embeddings with made-up vectors."""

    async def request(self, flow: Flow) -> None:
        request = flow.request
        if request.method != "POST" or not asks_for_vectors(request.path):
            return
        try:
            vectors = made_up_vectors(request.path, request.json)
        except ValueError as error:
            flow.response = own_error(400, str(error))
            return
        flow.answer(HttpResponse.of_json(200, vectors), Answerer.STAND_IN)


def stand_in_answer(received: Received, side_answer: str = STAND_IN_TEXT) -> Response:
    """An answer in the shape that the request demands, so that the agent can go on.

    `side_answer` is for a request with no tools, which a host sends for a title or the like.
    """
    request = received.request
    if tool := _forced_tool(request):
        arguments = example_of(tool.input_schema or {}, STAND_IN_TEXT)
        return reply(calls=[(tool.name, record_of(arguments))])
    if side_answer != STAND_IN_TEXT and not request.tools and side_answer.startswith("{"):
        # The host's own side answer is already the JSON that it expects.
        return reply(side_answer)
    if schema := output_schema(request):
        return reply(compact(example_of(schema.schema, STAND_IN_TEXT)))
    if wants_json(request):
        return reply(compact({"answer": STAND_IN_TEXT}))
    return reply(STAND_IN_TEXT if request.tools else side_answer)


def _forced_tool(request: Request) -> SentTool | None:
    """The tool that the answer has to call.

    Given a choice, it takes only a tool that stands for the answer, because the agent would run
    any other on made-up arguments. It calls none twice in a row, so that the agent ends.
    """
    is_required, names = _tool_choice(request)
    allowed = [t for t in request.tools if t.input_schema and (not names or t.name in names)]
    answers = [tool for tool in allowed if _ANSWER_TOOL.fullmatch(tool.name)]
    if is_required and not answers:
        # LangChain names the answer's tool after its class, and lists it last.
        is_class = allowed and re.fullmatch(r"[A-Z][A-Za-z0-9]*", allowed[-1].name)
        is_only_answer = is_class and sum(tool.name[:1].isupper() for tool in allowed) == 1
        answers = allowed[-1:] if len(allowed) == 1 or is_only_answer else []
    if not answers or request.settings.get("tool_choice") in ("none", {"type": "none"}):
        return None
    calls = [block.tool for block in request.blocks if block.kind is BlockKind.TOOL_CALL]
    was_just_called = calls[-1:] == [answers[0].name] and request.blocks[-1].role == "tool"
    return None if was_just_called else answers[0]


def _tool_choice(request: Request) -> tuple[bool, list[str]]:
    """Whether the request demands a call, and the names that it allows, if it gives any."""
    gemini = record_of(dig(dict(request.settings), "toolConfig", "functionCallingConfig"))
    if gemini:
        is_any = text_of(gemini.get("mode")).upper() == "ANY"
        return is_any, list(strings_of(gemini.get("allowedFunctionNames")))
    choice = request.settings.get("tool_choice")
    if not isinstance(choice, dict):
        return choice in ("required", "any"), []
    subset = record_of(choice.get("allowed_tools")) or choice
    named = records_of(subset.get("tools")) or [choice]
    names = [text_of(dig(each, "function", "name") or each.get("name")) for each in named]
    is_required = choice.get("type") in ("any", "tool", "function")
    return is_required or subset.get("mode") == "required", [name for name in names if name]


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
