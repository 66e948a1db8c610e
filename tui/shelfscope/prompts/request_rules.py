"""What makes a provider answer a request with status 400, apart from its tools' schemas."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from shelfscope.base.findings import Finding, Severity
from shelfscope.base.jsontext import Record, dig, record_of, records_of, text_of
from shelfscope.base.text import clip
from shelfscope.prompts.request import Request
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


class _Step(NamedTuple):
    """Neighbouring messages of one role. It maps each call's and result's id to its pointer."""

    calls: Mapping[str, str]
    results: Mapping[str, str]


def request_findings(
    request: Request, body: Record | None = None, wire: WireFormat | None = None
) -> list[Finding]:
    """Findings with pointers, but no file or line. Most rules need the `body` as it was sent."""
    faults = list(_RULES[wire](body, request)) if body and wire else []
    findings = []
    for code, at, message, subject in [*faults, *_repeated_system(request)]:
        severity = Severity.WARNING if code == "repeated-system" else Severity.ERROR
        text = f"{message} (at {at})"
        findings.append(Finding(severity, code, "", 1, text, _FIXES[code], at, (subject or at,)))
    return findings


def _repeated_system(request: Request) -> Iterator[_Fault]:
    """Some hosts repeat short reminders as system messages, so only the opening text counts."""
    opening: dict[str, int | None] = {}
    is_opening = True
    for block in request.blocks:
        text, is_opening = block.text.strip(), is_opening and block.role == "system"
        if block.role == "system" and text in opening:
            first = opening[text]
            where = f"messages {first} and {block.message} are the same system text"
            if first is None or first == block.message:
                where = "the system prompt is sent twice"
            at = re.sub(r"(/\d+)/(content|parts).*", r"\1", block.pointer)
            yield _Fault("repeated-system", at, f"{where}: {clip(text, 60)!r}", "system")
        elif is_opening and text:
            opening[text] = block.message


def _listed(body: Record, key: str, root: str = "") -> list[tuple[str, Record]]:
    """Each item of a list in the body, with its pointer."""
    items = body[key] if isinstance(body.get(key), list) else []
    return [(f"{root}/{key}/{n}", record_of(item)) for n, item in enumerate(items)]


def _by_role(messages: Sequence[tuple[str, Record]]) -> list[list[tuple[str, Record]]]:
    return [list(group) for _, group in groupby(messages, lambda pair: pair[1].get("role"))]


def _unpaired(steps: Sequence[_Step]) -> Iterator[_Fault]:
    """A call's result must be in the step right after it."""
    empty = _Step({}, {})
    for before, step in zip([empty, *steps], [*steps, empty], strict=True):
        for call, at in before.calls.items():
            if call not in step.results:
                yield _Fault("unanswered-call", at, f"no result follows the call {call}", call)
        for call, at in step.results.items():
            if call not in before.calls:
                message = f"the result for {call} has no call right before it"
                yield _Fault("orphan-result", at, message, call)


def _anthropic(body: Record, request: Request) -> Iterator[_Fault]:
    messages = [pair for pair in _listed(body, "messages") if pair[1].get("role") != "system"]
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
        yield from _missing_thinking(_by_role(messages), steps)
    marks = [tool.pointer for tool in request.tools if tool.cache_mark]
    marks += [block.pointer for block in request.blocks if block.cache_mark]
    if len(marks) > _MAX_CACHE_MARKS:
        message = f"{len(marks)} blocks have `cache_control`, and at most {_MAX_CACHE_MARKS} may"
        at = marks[_MAX_CACHE_MARKS].removesuffix("/text")
        yield _Fault("cache-marks", at, message, "cache_control")


def _missing_thinking(
    groups: Sequence[Sequence[tuple[str, Record]]], steps: Sequence[_Step]
) -> Iterator[_Fault]:
    """A loop of calls and results is one turn of the model's, which must open with thinking."""
    start = len(steps)
    while start >= 2 and steps[start - 1].results and steps[start - 2].calls:
        start -= 2
    if start < len(steps):
        at, message = groups[start][0]
        first = next(iter(records_of(message.get("content"))), {}).get("type", "text")
        if first not in ("thinking", "redacted_thinking"):
            text = f"thinking is enabled, but the last assistant turn starts with {first}"
            yield _Fault("missing-thinking", at, text)


def _openai_chat(body: Record, request: Request) -> Iterator[_Fault]:
    messages, steps = _listed(body, "messages"), []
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


def _openai_responses(body: Record, request: Request) -> Iterator[_Fault]:
    """A result may come anywhere after its call, which the provider may hold itself."""
    items = _listed(body, "input")
    calls, results = (
        {text_of(item.get("call_id")): at for at, item in items if item.get("type") in kinds}
        for kinds in (_OPENAI_CALLS, [f"{kind}_output" for kind in _OPENAI_CALLS])
    )
    has_references = any(item.get("type") == "item_reference" for _, item in items)
    if request.previous_response_id or body.get("conversation") or has_references:
        results = {call: at for call, at in results.items() if call in calls}
    yield from _unpaired([_Step(calls, {}), _Step({}, results)])
    for at, item in items:
        if (
            "role" in item
            and item.get("type", "message") == "message"
            and item.get("content") is None
        ):
            yield _Fault("empty-content", at, "the message has no content")


def _gemini(body: Record, request: Request) -> Iterator[_Fault]:
    """Calls and results may have no ids, so they are paired by name and number."""
    inner = record_of(body.get("request")) or body
    contents = _listed(inner, "contents", "" if inner is body else "/request")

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


_RULES: Mapping[WireFormat, Callable[[Record, Request], Iterator[_Fault]]] = {
    anthropic: _anthropic,
    openai_chat: _openai_chat,
    openai_responses: _openai_responses,
    gemini: _gemini,
}
