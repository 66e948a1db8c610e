"""A streamed response as a short list of events, in which each text can be read whole.

Neighbouring events that differ only in their fragment of one text become one event. That has the
whole text, and under `$cuts` the length of each fragment, so the stream can be sent again.
"""

import copy
import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from shelfscope.base.jsontext import Record, amount
from shelfscope.prompts.wire.values import loaded

# The keys whose strings a stream sends a few characters at a time.
_STREAMED_KEYS = (
    "text", "content", "delta", "partial_json", "arguments", "input", "thinking", "reasoning",
    "reasoning_content", "refusal", "transcript",
)  # fmt: skip
# The keys that say which text a fragment continues.
_PLACE_KEYS = ("index", "output_index", "content_index", "summary_index", "thought")
# These differ from one fragment to the next, and tell the client nothing that the last does not.
_RUNNING_KEYS = ("sequence_number", "obfuscation", "created", "usageMetadata")
_CUTS = "$cuts"


def fragments_of(value: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[Any, Any, str]]:
    """Each fragment in an event: which text it is part of, the object that holds it, its key."""
    if isinstance(value, list):
        for item in value:
            yield from fragments_of(item, place)
    elif isinstance(value, dict):
        here = (*place, *(f"{key}={value[key]}" for key in _PLACE_KEYS if key in value))
        for key, item in value.items():
            if not isinstance(item, str):
                yield from fragments_of(item, (*here, key))
            elif key in _STREAMED_KEYS and ("delta" in (*place, key) or place[-1:] == ("parts",)):
                kind = value.get("type") if key == "delta" else None
                yield (*here, key, str(kind)), value, key


def events_of(stream: str) -> list[Record | str] | None:
    """The events of a stream of server-sent events. None if `stream_of` could not make it again."""
    events: list[Record | str] = []
    for written in re.sub(r"\r\n?", "\n", stream).split("\n\n"):
        lines = [line for line in written.split("\n") if line and not line.startswith(":")]
        data = "\n".join(line[5:].strip() for line in lines if line.startswith("data:"))
        names = [line[6:].strip() for line in lines if line.startswith("event:")]
        value = loaded(data)
        if lines and (not data or names not in ([], [_name_of(value)])):
            return None
        if lines:
            events.append(value if isinstance(value, dict) else data)
    return [_joined(list(run)) for _, run in groupby(events, _without_fragment)]


def _name_of(event: object) -> object:
    return event.get("type") if isinstance(event, dict) else None


def _only_fragment(event: Record) -> tuple[Record, str] | None:
    """The object and the key that hold an event's fragment, if it has just one."""
    found = [(holder, key) for _, holder, key in fragments_of(event) if holder[key]]
    return found[0] if len(found) == 1 else None


def _without_fragment(event: Record | str) -> object:
    """What must be equal for two events to be joined. It equals nothing if they cannot be."""
    if isinstance(event, str):
        return object()
    rest = copy.deepcopy({key: value for key, value in event.items() if key not in _RUNNING_KEYS})
    place = _only_fragment(rest)
    if place is None:
        return object()
    place[0][place[1]] = None
    return rest


def _joined(events: list[Any]) -> Record | str:
    if len(events) == 1:
        only: Record | str = events[0]
        return only
    places = [place for event in events if (place := _only_fragment(event))]
    fragments = [holder[key] for holder, key in places]
    holder, key = places[-1]
    holder[key] = "".join(fragments)
    joined: Record = events[-1] | {_CUTS: [len(fragment) for fragment in fragments]}
    return joined


def stream_of(events: list[Any]) -> bytes:
    """The stream that `events_of` was given, apart from its comments and running counters."""
    lines = []
    for event in events:
        for each in _split(event) if isinstance(event, dict) else [event]:
            if name := _name_of(each):
                lines.append(f"event: {name}\n")
            lines.append(f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n")
    return "".join(lines).encode(errors="replace")


def _split(event: Record) -> Iterator[Record]:
    """The events that were joined into this one. It yields one object, changed each time."""
    cuts, place = event.pop(_CUTS, None), _only_fragment(event)
    if not isinstance(cuts, list) or not cuts or place is None:
        yield event
        return
    holder, key = place
    text, start, last_number = holder[key], 0, event.get("sequence_number")
    for left, length in zip(reversed(range(len(cuts))), cuts, strict=True):
        # Someone may have edited the text, so the last fragment takes what is left.
        end = start + amount(length) if left else len(text)
        holder[key], start = text[start:end], end
        if isinstance(last_number, int):
            event["sequence_number"] = last_number - left
        yield event
