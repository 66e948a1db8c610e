"""Reading a request's body by JSON pointer."""

from collections.abc import Iterator
from typing import Any

from shelfscope.base.jsontext import MAX_DEPTH, pointer


def split(at: str) -> tuple[str, str]:
    """The pointer to the parent, and the key or the index in it."""
    parent, _, step = at.rpartition("/")
    return parent, step.replace("~1", "/").replace("~0", "~")


def value_at(body: Any, at: str) -> Any:
    """The value that a pointer leads to. The pointer must come from this body."""
    if not at:
        return body
    above, step = split(at)
    parent = value_at(body, above)
    return parent[int(step) if isinstance(parent, list) else step]


def put(body: Any, at: str, value: object) -> None:
    """Replace the value that a pointer leads to."""
    above, step = split(at)
    parent = value_at(body, above)
    parent[int(step) if isinstance(parent, list) else step] = value


def strings_in(value: object, at: str = "") -> Iterator[tuple[str, str]]:
    """Each string in `value` with its pointer, in order. `at` points to `value`."""
    if isinstance(value, str):
        yield at, value
    elif isinstance(value, dict | list) and at.count("/") <= MAX_DEPTH:
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings_in(item, at + pointer(step))
