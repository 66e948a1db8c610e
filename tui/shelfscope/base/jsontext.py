"""JSON as the model and the keys see it."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from shelfscope.base.text import HIDDEN

MAX_DEPTH = 126

Record = dict[str, Any]
TOO_DEEP = f"it nests deeper than {MAX_DEPTH} levels"

_NESTING = (dict, list, tuple)

_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)

_SORTED = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, sort_keys=True
)


def compact(value: object) -> str:
    """JSON with no spaces, and non-ASCII left raw."""
    return _COMPACT.encode(value)


def pretty(value: object, indent: int | None = 2) -> str:
    """Indented JSON for people and pipes. Hidden characters are escapes, so the value is exact."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    # Of ASCII's hidden characters, `dumps` leaves only this one.
    if text.isascii() and "\x7f" not in text:
        return text
    return HIDDEN.sub(lambda found: json.dumps(found[0])[1:-1], text)


def levels(value: object) -> Iterator[list[Any]]:
    """The objects and arrays of `value`, one list for each depth. Raises past `MAX_DEPTH`."""
    level: list[Any] = [value] if isinstance(value, _NESTING) else []
    for _ in range(MAX_DEPTH + 1):
        if not level:
            return
        yield level
        level = [
            child
            for node in {id(node): node for node in level}.values()
            for child in (node.values() if isinstance(node, dict) else node)
            if type(child) is not str and isinstance(child, _NESTING)
        ]
    raise ValueError(TOO_DEEP)


def pruned(value: object, depth: int) -> Any:
    """`value` with an ellipsis in place of each object or array that lies below `depth`."""
    if isinstance(value, dict):
        return {key: pruned(item, depth - 1) for key, item in value.items()} if depth else "…"
    if isinstance(value, list):
        return [pruned(item, depth - 1) for item in value] if depth else "…"
    return value


def exact(value: object, *, sort_keys: bool = False) -> str:
    """Compact JSON, or a ValueError that says why `value` has no exact JSON form."""
    for level in levels(value):
        kinds = {type(key) for node in level if isinstance(node, dict) for key in node}
        if not all(issubclass(kind, str) for kind in kinds):
            raise ValueError("it has a key that is not a string")
    try:
        text = (_SORTED if sort_keys else _COMPACT).encode(value)
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("it holds a lone surrogate, which is not Unicode text") from None
    except ValueError:
        raise ValueError("it holds NaN, an infinity or a number too long for JSON") from None
    except TypeError as error:
        raise ValueError(f"it is not JSON ({error})") from None
    return text


def repeated_keys(pairs: list[tuple[str, Any]]) -> list[str]:
    """The keys that occur more than once."""
    return [key for key, times in Counter(key for key, _ in pairs).items() if times > 1]


def parse_strictly(text: str) -> Any:
    """Like `json.loads`, but a ValueError for anything that could not go into a key."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := repeated_keys(pairs):
            raise ValueError(f"the key {compact(repeated[0])} is given twice")
        return dict(pairs)

    try:
        value = json.loads(text, object_pairs_hook=unique)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    exact(value)
    return value


def pointer(*path: str | int) -> str:
    """An RFC 6901 JSON pointer."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def text_of(value: object) -> str:
    """`value` if it is text, and otherwise empty text."""
    return value if isinstance(value, str) else ""


def record_of(value: object) -> Record:
    """`value` if it is an object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def records_of(value: object) -> list[Record]:
    """The objects in `value`, if it is a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def strings_of(value: object) -> tuple[str, ...]:
    """The texts in `value` if it is a list, or `value` itself if it is one."""
    items = value if isinstance(value, list) else [value]
    return tuple(item for item in items if isinstance(item, str))


def dig(value: object, *path: str) -> Any:
    """What lies at `path` in nested objects, or None."""
    for key in path:
        value = record_of(value).get(key)
    return value


def amount(value: object) -> int:
    """A count, which may be written as `3`, `3.0` or `"3"`. Anything else gives 0."""
    if type(value) is not int:
        whole = str(value).removesuffix(".0") if isinstance(value, float | str) else ""
        value = int(whole) if whole.isdecimal() and len(whole) < 16 else 0
    return value if 0 <= value < 2**53 else 0
