"""A cassette's file as a list of interactions, each of them plain data with its lines."""

import base64
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from shelfscope.base import files
from shelfscope.base.encoding import decode, to_text
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import Record, pointer, record_of, records_of
from shelfscope.runs.bodies import decoded
from shelfscope.sources.cassette_files import GZIP_MAGIC

RECORD_AGAIN = "Restore the cassette, or record it again."

_LISTS = ("interactions", "http_interactions")
# Lines are kept as far down as a field of a message or of a tool in a request's body.
_LINE_DEPTH = 7

_Path = tuple[str | int, ...]


class Interaction(NamedTuple):
    """One request and its response, as the cassette has them.

    `line_of` gives the line of a path into the request, or of as much of the path as exists.
    """

    fields: Record
    line: int
    line_of: Callable[[Sequence[str]], int]


def read_interactions(path: str) -> list[Interaction]:
    """The interactions of a cassette in YAML or JSON. Raises Unreadable."""
    data = files.read_bytes(path, files.MANIFEST_LIMIT)
    if data.startswith(GZIP_MAGIC):
        try:
            data = decoded(data, "gzip")
        except ValueError as error:
            message = f"it cannot be expanded: {error}"
            raise Unreadable("unreadable", message, RECORD_AGAIN) from None
    text = decode(data)
    return _from_json(text) if text.lstrip().startswith("{") else _from_yaml(text)


def _list_key(cassette: Record) -> str:
    for key in (*_LISTS, "requests"):
        if isinstance(cassette.get(key), list):
            return key
    raise Unreadable("not-a-run", "it has no list of interactions", RECORD_AGAIN)


def _from_json(text: str) -> list[Interaction]:
    cassette = record_of(files.parse_json(text)[0])
    key = _list_key(cassette)
    list_start = dict(files.json_children(text, files.json_start(text)))[key]

    def line_of(start: int, line: int, path: Sequence[str]) -> int:
        return line - 1 + files.line_of_pointer(text[start:], pointer("request", *path))

    places = files.json_items(text, list_start)
    return [
        Interaction(record_of(fields), line, partial(line_of, start, line))
        for fields, (start, line) in zip(cassette[key], places, strict=True)
    ]


def _from_yaml(text: str) -> list[Interaction]:
    # Importing the YAML parser is slow, and most commands read no cassette.
    from shelfscope.sources.formats.yaml_text import parse_yaml

    document = parse_yaml(text, typed=True, convert=_plain_data, event_depth=_LINE_DEPTH)
    cassette = record_of(document.value)
    key = _list_key(cassette)
    lines = {path: event.start_mark.line + 1 for path, event in document.events.items()}

    def line_of(request: _Path, path: Sequence[str]) -> int:
        steps = (
            *request,
            *(int(step) if step.isdecimal() and len(step) < 9 else step for step in path),
        )
        while steps not in lines:
            steps = steps[:-1]
        return int(lines[steps])

    interactions = []
    for number, item in enumerate(cassette[key]):
        request: _Path = (key, number)
        if key in _LISTS:
            fields, request = record_of(item), (*request, "request")
        else:
            responses = records_of(cassette.get("responses"))
            response = responses[number] if number < len(responses) else None
            fields = {"request": item, "response": response}
        line = line_of((key, number), ())
        interactions.append(Interaction(fields, line, partial(line_of, request)))
    return interactions


def _plain_data(event: Any, value: Any) -> Any:
    """What the recorder meant by a YAML value. No tag ever makes an object or runs code."""
    tag = event.tag or ""
    if tag.endswith("binary") and isinstance(value, str):
        return _binary(value, event.start_mark.line + 1)
    if "python/object" in tag:
        return _text_inside(value)
    # Recorders write YAML 1.1, in which a number needs a point: `12e3` is a text.
    if isinstance(value, float) and "." not in event.value:
        return event.value
    return value


def _binary(written: str, line: int) -> str | bytes:
    """A value in base64: its text if it is UTF-8, because Ruby writes even keys so."""
    try:
        data = base64.b64decode(written)
    except ValueError:
        message = "a binary value is not valid base64"
        raise Unreadable("bad-yaml", message, RECORD_AGAIN, line) from None
    text = to_text(data, "utf_8")
    return text if text.encode() == data else data


def _text_inside(value: Any) -> Any:
    """The text that a Python object wraps, as a header's name or a `BytesIO` does."""
    inner = value.get("state", value.get("args")) if isinstance(value, dict) else value
    if isinstance(inner, list) and inner and isinstance(inner[0], str | bytes):
        return inner[0]
    return value
