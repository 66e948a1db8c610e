"""Puts the results of parallel tool calls in one order, because the tools may end in any."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from shelfscope.base.jsontext import Record, record_of, text_of

_CONVERSATION_KEYS = ("messages", "input", "contents")


def with_results_in_order(body: Record) -> Record:
    """The body, with each group of adjacent results in the order of their calls.

    A result keeps its call's id, so results whose contents were swapped still differ.
    """
    ordered = dict(body)
    for key in _CONVERSATION_KEYS:
        if isinstance(body.get(key), list):
            ordered[key] = list(_messages_in_order(body[key]))
    if isinstance(wrapped := body.get("request"), dict) and "request" not in wrapped:
        # Gemini's sign-in wraps the request in another object.
        ordered["request"] = with_results_in_order(wrapped)
    return ordered


def _messages_in_order(messages: list[Any]) -> Iterator[Any]:
    before: list[Any] = []
    for holds_results, adjacent in groupby(messages, key=_holds_results):
        group = list(adjacent)
        if not holds_results:
            before = group
        elif len(group) > 1 or len(_blocks(group[0])) > 1:
            places = {call_id: place for place, call_id in enumerate(_call_ids(before))}
            group = [_with_blocks_in_order(message, places) for message in group]
            group = _adjacent_results_sorted(group, places)
        yield from group


def _blocks_key(message: Record) -> str:
    return "parts" if "parts" in message else "content"


def _blocks(message: object) -> list[Any]:
    blocks = message.get(_blocks_key(message)) if isinstance(message, dict) else None
    return blocks if isinstance(blocks, list) else []


def _answered_call(item: object) -> tuple[str, str] | None:
    """The id of the call that a result answers and, for Gemini, its tool. None for no result."""
    if not isinstance(item, dict):
        return None
    if item.get("role") == "tool" and "tool_call_id" in item:
        return text_of(item["tool_call_id"]), ""
    if item.get("type") == "tool_result":
        return text_of(item.get("tool_use_id")), ""
    if "call_id" in item and text_of(item.get("type")).endswith("_output"):
        return text_of(item["call_id"]), ""
    if response := record_of(item.get("functionResponse") or item.get("function_response")):
        return text_of(response.get("id")), text_of(response.get("name"))
    return None


def _holds_results(message: object) -> bool:
    return bool(_answered_call(message)) or any(map(_answered_call, _blocks(message)))


def _call_ids(messages: Sequence[Any]) -> Iterator[str]:
    for message in map(record_of, messages):
        calls = message.get("tool_calls")
        items = [message, *_blocks(message), *(calls if isinstance(calls, list) else [])]
        for item in map(record_of, items):
            call = record_of(item.get("functionCall") or item.get("function_call")) or item
            if call_id := text_of(call.get("call_id") or call.get("id")):
                yield call_id


def _with_blocks_in_order(message: Record, places: dict[str, int]) -> Record:
    blocks = _blocks(message)
    if len(blocks) < 2:
        return message
    return message | {_blocks_key(message): _adjacent_results_sorted(blocks, places)}


def _adjacent_results_sorted(items: list[Any], places: dict[str, int]) -> list[Any]:
    """Sort each stretch of results, or of messages that hold just one. Nothing else moves."""

    def call_of(item: object) -> tuple[str, str] | None:
        blocks = _blocks(item)
        return _answered_call(item) or (_answered_call(blocks[0]) if len(blocks) == 1 else None)

    def place_of(item: object) -> tuple[int, str]:
        call_id, tool = call_of(item) or ("", "")
        # Gemini's calls may have no id. Then only their order pairs one tool's results with them.
        return places.get(call_id, len(places)), tool or call_id

    ordered: list[Any] = []
    for are_results, adjacent in groupby(items, key=lambda item: call_of(item) is not None):
        group = list(adjacent)
        if are_results:
            group = list(map(_with_cache_mark_of, sorted(group, key=place_of), group))
        ordered += group
    return ordered


def _with_cache_mark_of(result: Record, replaced: Record) -> Record:
    """A client marks whichever result is last, so the mark stays in its place."""
    moved = {key: value for key, value in result.items() if key != "cache_control"}
    if "cache_control" in replaced:
        moved["cache_control"] = replaced["cache_control"]
    return moved
