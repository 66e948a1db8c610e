"""The descriptions inside a tool's definition or an output schema."""

from collections.abc import Iterator

from shelfscope.base.jsontext import pointer


def descriptions_in(value: object, at: str) -> Iterator[tuple[str, str]]:
    """The JSON pointer and the text of each description, in order. `at` points to `value`."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from descriptions_in(item, at + pointer(index))
    elif isinstance(value, dict):
        for key, item in value.items():
            if key == "description" and isinstance(item, str):
                yield at + pointer(key), item
            else:
                yield from descriptions_in(item, at + pointer(key))
