"""Recognises a saved request to a model, alone or in a log's record."""

import contextlib
import json
import re

from shelfscope.base.encoding import decode
from shelfscope.base.files import MANIFEST_LIMIT, read_bytes
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import Record, record_of, records_of

# The keys under which logs and the providers' batch files keep a request's body.
_WRAPPERS = ("request", "request_body", "body", "params")
REQUEST_KEY = re.compile(r'"(messages|contents|input)"\s*:')


def _is_body(value: Record) -> bool:
    messages, has_model = value.get("messages"), "model" in value
    return (
        (isinstance(messages, list) and has_model)
        or any("role" in message for message in records_of(messages))
        or any("parts" in content for content in records_of(value.get("contents")))
        or (isinstance(value.get("input"), str | list) and has_model)
    )


def request_in(record: object, depth: int = 2) -> Record | None:
    """The request's body that `record` is or holds."""
    if isinstance(record, str):
        with contextlib.suppress(ValueError, RecursionError):
            record = json.loads(record)
    fields = record_of(record)
    if _is_body(fields):
        return fields
    inner = (request_in(fields[key], depth - 1) for key in _WRAPPERS if depth and key in fields)
    return next(filter(None, inner), None)


def read_request_file(file: str) -> Record | None:
    """The first request in a JSON file, or None if it has none or cannot be read."""
    with contextlib.suppress(Unreadable, ValueError, RecursionError):
        text = decode(read_bytes(file, MANIFEST_LIMIT))
        if REQUEST_KEY.search(text):
            value = json.JSONDecoder().raw_decode(text.lstrip())[0]
            return request_in(value[0] if isinstance(value, list) and value else value)
    return None
