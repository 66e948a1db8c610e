"""What makes a provider answer a request with status 400, apart from its tools' schemas."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, takewhile
from operator import attrgetter
from typing import NamedTuple

from shelfscope.base.findings import Finding, Severity
from shelfscope.base.jsontext import Record, dig, record_of, records_of, text_of
from shelfscope.base.text import clip
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.response import Response
from shelfscope.prompts.wire import WireFormat, anthropic, gemini, openai_chat, openai_responses

_MAX_CACHE_MARKS = 4
_OPENAI_CALLS = ("function_call", "custom_tool_call", "computer_call")
_FIXES = {
    "orphan-result": "Remove the result, or keep its call when you trim the history.",
    "unanswered-call": "Send a result right after each call, even a failed or cancelled one.",
    "missing-thinking": "Send the model's messages back unchanged, with their reasoning.",
    "empty-content": "Remove it, or give it some text.",
    "cache-marks": "Keep the marks at the end of the system prompt and on the newest messages.",
    "repeated-system": "Add the system prompt once, not again each time the history is loaded.",
}


class _Fault(NamedTuple):
    code: str
    pointer: str
    message: str
    subject: str = ""
    severity: Severity = Severity.ERROR
    # Whether it does harm even where the provider accepts it.
    is_harmful: bool = False


class _Step(NamedTuple):
    """Neighbouring messages of one role. It maps each call's and result's id to its pointer."""

    calls: Mapping[str, str]
    results: Mapping[str, str]


def was_accepted(response: Response | None) -> bool:
    """Whether the request got an answer, even one that broke off after it had begun."""
    if response is None:
        return False
    return bool(response.error is None or response.blocks or response.tokens.sent)


def request_findings(
    request: Request,
    body: Record | None = None,
    wire: WireFormat | None = None,
    checked: int = 0,
    is_accepted: bool = False,
) -> list[Finding]:
    """The faults in a request, as findings with pointers but no file or line.

    Most rules need the `body` as it was sent. The first `checked` blocks were in an earlier
    request, so the messages well before their end are not looked at again. If the provider
    accepted the request, only the faults that still do harm are given, as warnings.
    """
    first = _last_reply_within(request.blocks, checked)
    first_message = request.blocks[first].message or 0 if first else 0
    faults = list(_RULES[wire](body, request, first_message)) if body and wire else []
    opening = takewhile(lambda block: block.role == "system", request.blocks[:first])
    faults += _repeated_system([*opening, *request.blocks[first:]])
    findings = []
    for code, at, message, subject, severity, is_harmful in faults:
        if is_accepted and not is_harmful:
            continue
        if is_accepted:
            severity = Severity.WARNING
        text = f"{message} (at {at})"
        findings.append(Finding(severity, code, "", 1, text, _FIXES[code], at, (subject or at,)))
    return findings


def _last_reply_within(blocks: Sequence[Block], end: int) -> int:
    """The index at which the model's last reply before `end` starts, or 0 if there is none."""
    index = end - 1
    while index > 0 and blocks[index].role != "assistant":
        index -= 1
    while index > 0 and blocks[index - 1].role == "assistant":
        index -= 1
    return max(index, 0)


def _repeated_system(blocks: Sequence[Block]) -> Iterator[_Fault]:
    """Finds the opening system text sent again. Hosts repeat other reminders on purpose."""
    opening: dict[str, int | None] = {}
    is_opening = True
    for block in blocks:
        text, is_opening = block.text.strip(), is_opening and block.role == "system"
        if block.role == "system" and text in opening:
            first = opening[text]
            where = f"messages {first} and {block.message} are the same system text"
            if first is None or first == block.message:
                where = "the system prompt is sent twice"
            at = re.sub(r"(/\d+)/(content|parts).*", r"\1", block.pointer)
            message = f"{where}: {clip(text, 60)!r}"
            yield _Fault(
                "repeated-system", at, message, "system", Severity.WARNING, is_harmful=True
            )
        elif is_opening and text:
            opening[text] = block.message


def _listed(body: Record, key: str, root: str = "", first: int = 0) -> list[tuple[str, Record]]:
    """Each item of a list in the body from the index `first`, with its pointer."""
    items = body[key][first:] if isinstance(body.get(key), list) else []
    return [(f"{root}/{key}/{n}", record_of(item)) for n, item in enumerate(items, first)]


def _by_role(messages: Sequence[tuple[str, Record]]) -> list[list[tuple[str, Record]]]:
    return [list(group) for _, group in groupby(messages, lambda pair: pair[1].get("role"))]


def _unpaired(steps: Sequence[_Step]) -> Iterator[_Fault]:
    """A call's result must be in the step right after it."""
    empty = _Step({}, {})
    for before, step in zip([empty, *steps], [*steps, empty], strict=True):
        for call, at in before.calls.items():
            if call not in step.results:
                message = f"no result follows the call {call}"
                yield _Fault("unanswered-call", at, message, call, is_harmful=True)
        for call, at in step.results.items():
            if call not in before.calls:
                message = f"the result for {call} has no call right before it"
                yield _Fault("orphan-result", at, message, call, is_harmful=True)


def _anthropic(body: Record, request: Request, first: int) -> Iterator[_Fault]:
    listed = _listed(body, "messages", first=first)
    messages = [pair for pair in listed if pair[1].get("role") != "system"]
    steps = []
    for group in _by_role(messages):
        parts = [(at, part) for at, m in group for part in records_of(m.get("content")) or [{}]]
        calls = {text_of(p.get("id")): at for at, p in parts if p.get("type") == "tool_use"}
        results = {
            text_of(p.get("tool_use_id")): at for at, p in parts if p.get("type") == "tool_result"
        }
        steps.append(_Step(calls, results))
        if results and parts[0][1].get("type") != "tool_result":
            message = "other content comes before the results, which must be first"
            yield _Fault("unanswered-call", parts[0][0], message)
    yield from _unpaired(steps)
    for at, sent in messages:
        is_prefill = sent is messages[-1][1] and sent.get("role") == "assistant"
        content = sent.get("content")
        if not (content.strip() if isinstance(content, str) else content) and not is_prefill:
            yield _Fault("empty-content", at, "the message has no content")
    contents = [pair for at, sent in messages for pair in _listed(sent, "content", at)]
    for at, part in _listed(body, "system") + contents:
        if part.get("type") == "text" and not text_of(part.get("text")).strip():
            yield _Fault("empty-content", at, "the text block is empty")
    if dig(body, "thinking", "type") == "enabled":
        yield from _missing_thinking(_by_role(messages), steps, is_whole=not first)
    marks = [tool.pointer for tool in request.tools if tool.cache_mark]
    marks += [block.pointer for block in filter(attrgetter("cache_mark"), request.blocks)]
    if len(marks) > _MAX_CACHE_MARKS:
        message = f"{len(marks)} blocks have `cache_control`, and at most {_MAX_CACHE_MARKS} may"
        at = marks[_MAX_CACHE_MARKS].removesuffix("/text")
        yield _Fault("cache-marks", at, message, "cache_control")


def _missing_thinking(
    groups: Sequence[Sequence[tuple[str, Record]]], steps: Sequence[_Step], is_whole: bool
) -> Iterator[_Fault]:
    """A loop of calls and results is one turn of the model's, which must open with thinking.

    Unless the history `is_whole`, a loop that fills it began earlier, and was checked then.
    """
    start = len(steps)
    while start >= 2 and steps[start - 1].results and steps[start - 2].calls:
        start -= 2
    if start < len(steps) and (is_whole or start > 0):
        at, message = groups[start][0]
        opening = next(iter(records_of(message.get("content"))), {}).get("type", "text")
        if opening not in ("thinking", "redacted_thinking"):
            text = (
                f"thinking is enabled, but the last assistant turn starts with {opening}, "
                "so Anthropic answers with thinking off"
            )
            yield _Fault("missing-thinking", at, text, severity=Severity.WARNING, is_harmful=True)


def _openai_chat(body: Record, request: Request, first: int) -> Iterator[_Fault]:
    messages, steps = _listed(body, "messages", first=first), []
    for group in _by_role(messages):
        if group[0][1].get("role") == "tool":
            steps.append(_Step({}, {text_of(m.get("tool_call_id")): at for at, m in group}))
        else:
            steps += [
                _Step({text_of(call.get("id")): at for call in records_of(m.get("tool_calls"))}, {})
                for at, m in group
            ]
    yield from _unpaired(steps)
    for at, message in messages:
        has_other = any(map(message.get, ("tool_calls", "function_call", "audio", "refusal")))
        if message.get("tool_calls") == []:
            yield _Fault("empty-content", f"{at}/tool_calls", "`tool_calls` is an empty list")
        elif message.get("content") in (None, []) and not has_other:
            yield _Fault("empty-content", at, "the message has no content")


def _openai_responses(body: Record, request: Request, first: int) -> Iterator[_Fault]:
    """A result may come anywhere after its call, which the provider may hold itself."""
    items = _listed(body, "input", first=first)
    calls, results = (
        {text_of(item.get("call_id")): at for at, item in items if item.get("type") in kinds}
        for kinds in (_OPENAI_CALLS, [f"{kind}_output" for kind in _OPENAI_CALLS])
    )
    has_references = any(item.get("type") == "item_reference" for _, item in items)
    if request.previous_response_id or body.get("conversation") or has_references:
        results = {call: at for call, at in results.items() if call in calls}
    if not results.keys() <= calls.keys():
        # The call may be of another type, or among the items that were checked before.
        every_call = {b.call_id for b in request.blocks if b.kind is BlockKind.TOOL_CALL}
        results = {c: at for c, at in results.items() if c in calls or c not in every_call}
    yield from _unpaired([_Step(calls, {}), _Step({}, results)])
    for at, item in items:
        if (
            "role" in item
            and item.get("type", "message") == "message"
            and item.get("content") is None
        ):
            yield _Fault("empty-content", at, "the message has no content")


def _gemini(body: Record, request: Request, first: int) -> Iterator[_Fault]:
    """Calls and results may have no ids, so they are paired by name and number."""
    inner = record_of(body.get("request")) or body
    contents = _listed(inner, "contents", "" if inner is body else "/request", first)

    def named(group: Sequence[tuple[str, Record]], *keys: str) -> dict[str, str]:
        found: dict[str, str] = {}
        for at, content in group:
            for part in records_of(content.get("parts")):
                for name in (str(dig(part, key, "name")) for key in keys if part.get(key)):
                    found[f"{name} (another)" if name in found else name] = at
        return found

    groups = _by_role(contents)
    steps = [
        _Step(
            named(group, "functionCall", "function_call"),
            named(group, "functionResponse", "function_response"),
        )
        for group in groups
    ]
    yield from _unpaired(steps)
    for at, content in contents:
        if not content.get("parts"):
            yield _Fault("empty-content", at, "the message has no parts")
    # From Gemini 3, the first call of each step in the current turn must keep its signature.
    last = len(steps) - 1 if re.search(r"gemini-[3-9]", request.model or "") else 0
    while last > 0 and steps[last].results and steps[last - 1].calls:
        parts = [part for _, sent in groups[last - 1] for part in records_of(sent.get("parts"))]
        if not any(part.keys() & {"thoughtSignature", "thought_signature"} for part in parts):
            at = groups[last - 1][0][0]
            yield _Fault("missing-thinking", at, "the call has lost its `thoughtSignature`")
        last -= 2


# Each takes the body, the request, and the index of the first message to check.
_RULES: Mapping[WireFormat, Callable[[Record, Request, int], Iterator[_Fault]]] = {
    anthropic: _anthropic,
    openai_chat: _openai_chat,
    openai_responses: _openai_responses,
    gemini: _gemini,
}
