"""Small helpers that the wire formats share."""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from shelfscope.base.jsontext import MAX_DEPTH, Record, amount, pruned
from shelfscope.prompts.request import Block, BlockKind
from shelfscope.prompts.response import Tokens


def loaded(text: str) -> Any:
    """The value of some JSON, or None if it is not valid."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def as_text(value: object) -> str:
    """A string as it is, and any other value as compact JSON."""
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        return as_text(pruned(value, MAX_DEPTH))


def first_text(record: Record, *keys: str) -> str:
    """The first of `keys` whose value is a string that is not empty."""
    return next((record[key] for key in keys if record.get(key) and type(record[key]) is str), "")


def picked(record: Record, *keys: str) -> Record:
    """The `keys` of `record` that have a value."""
    return {key: record[key] for key in keys if record.get(key) is not None}


def present(**fields: object) -> Record:
    """The fields that are not empty."""
    return {key: value for key, value in fields.items() if value}


def new_id(prefix: str) -> str:
    """An id in the providers' style."""
    return f"{prefix}_{os.urandom(12).hex()}"


def tokens_including_cache(sent: object, output: int, read: object, write: object = 0) -> Tokens:
    """For the providers that count cached tokens as part of the input."""
    uncached = max(amount(sent) - amount(read) - amount(write), 0)
    return Tokens(uncached, output, amount(read), amount(write))


def image_url(image: Block) -> str:
    """The image's address, or its data as a `data:` URL."""
    return image.data if is_url(image.data) else f"data:{image.media_type};base64,{image.data}"


def is_url(data: str) -> bool:
    """Base64 has no colon."""
    return ":" in data[:20]


def groups(blocks: Iterable[Block]) -> Iterator[tuple[str, list[Block]]]:
    """Neighbouring blocks with their role. Each tool result is a group of its own."""

    def key(block: Block) -> tuple[str, ...]:
        # Gemini's results may have no id, so their pointers tell them apart.
        owner = block.call_id or block.pointer.partition("/functionResponse")[0]
        return (block.role, owner) if block.role == "tool" else (block.role,)

    known = (block for block in blocks if block.kind is not BlockKind.UNKNOWN)
    return ((role, list(group)) for (role, *_), group in groupby(known, key))
