"""A fast check that accepts the common, plainly valid schemas.

A metaschema takes milliseconds a tool, which is a minute of work for a large Catalog. Most schemas
use only a few keywords, which mean the same in every dialect. The rest get the full check.
"""

from collections.abc import Callable
from typing import Any

_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")


def _distinct_strings(value: object) -> bool:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        return False
    return 0 < len(value) == len(set(value))


def is_surely_sound(schema: object) -> bool:
    """True only if the schema is valid. False means that the full check must decide."""
    return isinstance(schema, dict) and all(
        key in _RULES and _RULES[key](value) for key, value in schema.items()
    )


_RULES: dict[str, Callable[[Any], bool]] = {
    "type": lambda value: value in _TYPES,
    "properties": lambda value: (
        isinstance(value, dict) and all(map(is_surely_sound, value.values()))
    ),
    "items": is_surely_sound,
    "additionalProperties": lambda value: isinstance(value, bool) or is_surely_sound(value),
    "anyOf": lambda value: (
        isinstance(value, list) and bool(value) and all(map(is_surely_sound, value))
    ),
    "default": lambda value: True,
    **dict.fromkeys(("required", "enum"), _distinct_strings),
    **dict.fromkeys(("$schema", "description", "title", "format"), lambda v: isinstance(v, str)),
    **dict.fromkeys(("minimum", "maximum"), lambda value: type(value) in (int, float)),
    **dict.fromkeys(
        ("minLength", "maxLength", "minItems", "maxItems"), lambda v: type(v) is int and v >= 0
    ),
}
