"""A refusal of a call's arguments, as people read it. A model gets the error's own text."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from shelfscope.base.errors import AxError
from shelfscope.base.jsontext import compact, record_of
from shelfscope.base.text import clip
from shelfscope.catalog.schema.arguments import DO_NOT_FIT, FIT_THIS_SCHEMA

_DEEPEST, _MOST_ARGUMENTS = 4, 60
# Keywords that are put into words, or that do not limit a value. Any other is shown as written.
_NOT_LIMITS = {
    *("type", "enum", "anyOf", "oneOf", "items", "properties", "required", "additionalProperties"),
    *("title", "description", "examples", "$comment"),
    *("$ref", "$defs", "definitions", "$schema", "$id"),
}
# The validator's commonest messages, and the same in plain words. `at` is the argument's path.
_PLAIN_WORDS = (
    (r"'(.*)' is a required property", "`{inside}{0}` is required, and is missing"),
    (r"Additional properties are not allowed \((.*) \w+ unexpected\)", "{at} takes no {0}"),
    (r"(.*) is not of type '(\w+)'", "{at} must be of type {1}, but is {0}"),
)


class Argument(NamedTuple):
    """One argument of a tool. A nested one is named by its path, such as `files[].path`."""

    name: str
    # Its type, whether it is required, and its limits.
    rules: str
    description: str


class Misfit(NamedTuple):
    """What is wrong with a call's arguments, and the arguments that the tool takes."""

    problems: list[str]
    arguments: list[Argument]


def misfit_in(error: AxError) -> Misfit | None:
    """None unless the error says that the arguments do not fit the tool's schema.

    It is read from the error's text, because that is all that a stored run keeps.
    """
    if not (error.subject.startswith(DO_NOT_FIT) and error.recovery.startswith(FIT_THIS_SCHEMA)):
        return None
    try:
        schema = record_of(json.loads(error.recovery.removeprefix(FIT_THIS_SCHEMA)))
    except (ValueError, RecursionError):
        return None
    arguments: list[Argument] = []
    for argument in _arguments(schema, schema, "", 0):
        if len(arguments) == _MOST_ARGUMENTS:
            arguments.append(Argument("…", "and more", "`describe` gives the whole schema."))
            break
        arguments.append(argument)
    return Misfit(problems_in(error.subject), arguments)


def problems_in(subject: str) -> list[str]:
    """Each problem that an error's subject lists, in plain words. Other text is kept whole."""
    listed = subject.removeprefix(DO_NOT_FIT)
    if not listed.startswith("$"):
        return [subject]
    return [_in_plain_words(failure) for failure in re.split(r"; (?=\$[.\[:])", listed)]


def _in_plain_words(failure: str) -> str:
    path, _, message = failure.partition(": ")
    path = path.removeprefix("$").removeprefix(".")
    at = f"`{path}`" if path else "the tool"
    for pattern, words in _PLAIN_WORDS:
        if found := re.fullmatch(pattern, message):
            return words.format(*found.groups(), at=at, inside=path and f"{path}.")
    return f"{at}: {message}" if path else message


def _arguments(
    schema: dict[str, Any], root: dict[str, Any], prefix: str, depth: int
) -> Iterator[Argument]:
    """The schema's properties, each followed by its own."""
    if depth > _DEEPEST:
        return
    schema = _resolved(schema, root)
    required = _list_of(schema.get("required"))
    for name, written in record_of(schema.get("properties")).items():
        inner = _resolved(written, root)
        rules = [_type_in_words(inner, root, 0)]
        if name in required:
            rules.append("required")
        for keyword, value in inner.items():
            if keyword not in _NOT_LIMITS:
                rules.append(f"{keyword} {clip(compact(value), 80)}")
        description = " ".join(str(inner.get("description", "")).split())
        yield Argument(prefix + name, ", ".join(rules), clip(description, 200))
        yield from _arguments(inner, root, f"{prefix}{name}.", depth + 1)
        yield from _arguments(record_of(inner.get("items")), root, f"{prefix}{name}[].", depth + 1)
    for option in [*_options(schema), *_list_of(schema.get("allOf"))]:
        yield from _arguments(record_of(option), root, prefix, depth + 1)


def _type_in_words(schema: dict[str, Any], root: dict[str, Any], depth: int) -> str:
    if depth > _DEEPEST:
        return "…"
    if choices := _list_of(schema.get("enum")):
        return "one of " + clip(" ".join(map(compact, choices)), 200)
    if options := _options(schema)[:8]:
        return " or ".join(_type_in_words(_resolved(o, root), root, depth + 1) for o in options)
    kind = schema.get("type", "any value")
    if kind == "array" and (items := _resolved(schema.get("items"), root)):
        return f"array of {_type_in_words(items, root, depth + 1)}"
    return " or ".join(map(str, _list_of(kind) or [kind]))


def _resolved(written: object, root: dict[str, Any]) -> dict[str, Any]:
    """The schema together with what its `$ref` points to."""
    schema = record_of(written)
    reference = str(schema.get("$ref"))
    if not reference.startswith("#/"):
        return schema
    target = root
    for step in reference[2:].split("/"):
        target = record_of(target.get(step))
    return {**target, **schema}


def _options(schema: dict[str, Any]) -> list[Any]:
    return _list_of(schema.get("anyOf") or schema.get("oneOf"))


def _list_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
