"""Steps of a host's sample that the model took, and that the host never saw.

Their calls get stand-in results. The messages are added to the host's own JSON, so that the rest
of its request, and the signatures in the model's answer, reach the provider as they were.
"""

from collections.abc import Sequence

from shelfscope.base.jsontext import Record, dig, record_of, records_of
from shelfscope.prompts.request import Block
from shelfscope.prompts.wire import FORMATS, whole_response
from shelfscope.prompts.wire.values import picked, present
from shelfscope.proxy.finished import exchange_of
from shelfscope.proxy.flow import Flow, HttpRequest

# A call, and the text of its stand-in result.
Answered = tuple[Block, str]


class StandInSteps:
    """The messages to add to each later request of one sample."""

    def __init__(self) -> None:
        # Each step's messages, after the number of the host's own messages that come before them.
        self._steps: list[tuple[int, list[Record]]] = []

    def add(self, from_host: HttpRequest, flow: Flow, results: Sequence[Answered]) -> None:
        """Keep the flow's answer and the `results` of its calls, to follow the host's request."""
        wire = flow.request.wire
        name = next(name for name, each in FORMATS.items() if each is wire)
        answer = whole_response(wire, exchange_of(flow)[1])
        _, messages = _messages_of(record_of(from_host.json.get("request")) or from_host.json)
        self._steps.append((len(messages), _MESSAGES[name](answer, results)))

    def added_to(self, body: Record) -> Record:
        """The body of a request from the host, with each step where it happened."""
        if not self._steps:
            return body
        if inner := record_of(body.get("request")):
            return body | {"request": self.added_to(inner)}
        key, messages = _messages_of(body)
        for position, added in reversed(self._steps):
            messages[position:position] = added
        return body | {key: messages}


def _messages_of(body: Record) -> tuple[str, list[Record]]:
    """The key of a body's conversation, and a copy of that list."""
    key = next((key for key in ("contents", "input") if key in body), "messages")
    if isinstance(body.get(key), str):
        return key, [{"role": "user", "content": body[key]}]
    return key, list(records_of(body.get(key)))


def _anthropic(answer: Record, results: Sequence[Answered]) -> list[Record]:
    # An empty text is refused in a request.
    said = [part for part in records_of(answer.get("content")) if part.get("text") != ""]
    parts = [
        {"type": "tool_result", "tool_use_id": call.call_id, "content": text}
        for call, text in results
    ]
    return [{"role": "assistant", "content": said}, {"role": "user", "content": parts}]


def _openai_chat(answer: Record, results: Sequence[Answered]) -> list[Record]:
    message = record_of(records_of(answer.get("choices"))[0].get("message"))
    calls = [
        {"type": "function", **picked(call, "id", "function", "extra_content")}
        for call in records_of(message.get("tool_calls"))
    ]
    said = {"role": "assistant", "content": message.get("content"), "tool_calls": calls}
    return [said, *({"role": "tool", "tool_call_id": c.call_id, "content": t} for c, t in results)]


def _openai_responses(answer: Record, results: Sequence[Answered]) -> list[Record]:
    # The provider may have stored nothing, so no item names its id, or relies on stored reasoning.
    items = [
        {key: value for key, value in item.items() if key != "id"}
        for item in records_of(answer.get("output"))
        if item.get("type") != "reasoning" or item.get("encrypted_content")
    ]
    custom = [item.get("call_id") for item in items if item.get("type") == "custom_tool_call"]
    for call, text in results:
        kind = "custom_tool_call_output" if call.call_id in custom else "function_call_output"
        items.append({"type": kind, "call_id": call.call_id, "output": text})
    return items


def _gemini(answer: Record, results: Sequence[Answered]) -> list[Record]:
    answer = record_of(answer.get("response")) or answer
    said = dig(records_of(answer.get("candidates"))[0], "content", "parts")
    parts = [
        {"functionResponse": present(id=call.call_id, name=call.tool, response={"output": text})}
        for call, text in results
    ]
    return [{"role": "model", "parts": said}, {"role": "user", "parts": parts}]


_MESSAGES = {
    "anthropic": _anthropic,
    "openai": _openai_chat,
    "openai-responses": _openai_responses,
    "gemini": _gemini,
}
