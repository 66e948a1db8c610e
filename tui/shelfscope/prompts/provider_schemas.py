"""What each provider refuses in a tool's schema. What is known only at second hand is a warning."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from shelfscope.base.findings import Severity
from shelfscope.base.jsontext import Record, pointer, record_of, strings_of
from shelfscope.base.text import clip
from shelfscope.catalog.schema.validity import patterns_of, subschemas

_Path = tuple[str | int, ...]
_NOT_IN_OPENAI_STRICT = (
    "allOf",
    "not",
    "if",
    "then",
    "else",
    "dependentRequired",
    "dependentSchemas",
)
_BOUNDS = (
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
)
_NOT_IN_GEMINI = ("oneOf", "allOf", "$schema", "exclusiveMinimum", "exclusiveMaximum")
_CLOSE_IT = 'Add `"additionalProperties": false`.'


class Breach(NamedTuple):
    """`path` leads to the place inside the schema."""

    path: _Path
    message: str
    fix: str
    severity: Severity = Severity.WARNING


def _is_a(node: Record, kind: str) -> bool:
    return kind in strings_of(node.get("type"))


def _keywords(
    path: _Path, node: Record, keys: tuple[str, ...], why: str, fix: str
) -> Iterator[Breach]:
    return (Breach((*path, key), f"has `{key}` {why}", fix) for key in keys if key in node)


def _property_keys(path: _Path, node: Record, pattern: str, fix: str) -> Iterator[Breach]:
    for key in record_of(node.get("properties")):
        if not re.fullmatch(pattern, key):
            yield Breach((*path, "properties", key), f"has the property key {clip(key, 80)!r}", fix)


def _array_items(path: _Path, node: Record) -> Iterator[Breach]:
    if _is_a(node, "array") and "items" not in node:
        yield Breach(path, "has an array with no `items`", "Say what the array holds.")


def _mcp(path: _Path, node: Record) -> Iterator[Breach]:
    if not path and node.get("type") != "object":
        yield Breach(
            (),
            "has a schema whose root is not an object",
            'Add `"type": "object"`.',
            Severity.ERROR,
        )
    for key, value in record_of(node.get("properties")).items():
        if isinstance(value, bool) and not path:
            message = (
                "has a bare true or false as a property's schema; some clients "
                "then drop every tool of the server"
            )
            yield Breach(("properties", key), message, "Write `{}`, or give it a type.")


def _anthropic(path: _Path, node: Record) -> Iterator[Breach]:
    if not path:
        yield from _keywords(
            (),
            node,
            ("oneOf", "anyOf", "allOf"),
            "at its schema's root",
            "Move it into a property.",
        )
    if isinstance(node.get("items"), list):
        message = "has a list as `items`, and schemas are read as 2020-12, where it cannot be one"
        yield Breach((*path, "items"), message, "Use `prefixItems`, or one schema with a length.")
    yield from _property_keys(
        path, node, r"[A-Za-z0-9_.-]{1,64}", "Use 1 to 64 letters, digits, `_`, `.` and `-`."
    )


def _anthropic_strict(path: _Path, node: Record) -> Iterator[Breach]:
    if _is_a(node, "object") and node.get("additionalProperties") is not False:
        yield Breach(
            path,
            'is `strict`, but lacks `"additionalProperties": false`',
            _CLOSE_IT,
            Severity.ERROR,
        )
    yield from _keywords(path, node, _BOUNDS, "under `strict`", "Say it in the description.")
    target = node.get("$ref")
    if isinstance(target, str) and f"#{pointer(*path)}/".startswith(f"{target}/"):
        yield Breach(
            (*path, "$ref"),
            "is `strict`, but its schema is recursive",
            "Unroll it.",
            Severity.ERROR,
        )


def _openai(path: _Path, node: Record) -> Iterator[Breach]:
    yield from _array_items(path, node)
    if not path and "properties" not in node:
        yield Breach((), "has an object with no `properties`", 'Add `"properties": {}`.')
    for step, pattern in patterns_of(node):
        if re.search(r"\\[pP]\{", pattern):
            yield Breach(path + step, "has `\\p{…}` in a pattern", "List the characters.")


def _openai_strict(path: _Path, node: Record) -> Iterator[Breach]:
    if _is_a(node, "object") and node.get("additionalProperties") is not False:
        yield Breach(
            path,
            'lacks `"additionalProperties": false`, which `strict` needs',
            _CLOSE_IT,
            Severity.ERROR,
        )
    optional = [
        key
        for key in record_of(node.get("properties"))
        if key not in strings_of(node.get("required"))
    ]
    if optional:
        message = (
            f"has `{clip('`, `'.join(optional), 200)}` outside `required`, "
            "which `strict` does not allow"
        )
        yield Breach(
            path, message, "Require each, and allow null where it is optional.", Severity.ERROR
        )
    undefined = [
        k for k in strings_of(node.get("required")) if k not in record_of(node.get("properties"))
    ]
    if undefined:
        message = (
            f"requires `{clip('`, `'.join(undefined), 200)}`, but under `strict`, `required` must "
            "list exactly the properties"
        )
        fix = "Remove it from `required`, or add it to `properties`."
        yield Breach((*path, "required"), message, fix, Severity.ERROR)
    refused = _NOT_IN_OPENAI_STRICT if path else (*_NOT_IN_OPENAI_STRICT, "anyOf")
    yield from _keywords(
        path, node, refused, "where `strict` does not allow it", "Write the schema without it."
    )
    if path.count("properties") == 10 and "properties" in node:
        yield Breach(path, "nests past the 10 levels that `strict` allows", "Flatten it.")
    for key, most in (("properties", 5000), ("enum", 1000)) if not path else ():
        held = (inner.get(key) for _, inner in subschemas(node))
        if sum(len(some) for some in held if isinstance(some, list | dict)) > most:
            yield Breach(
                (),
                f"has over {most:,} values in `{key}`, the most under `strict`",
                "Split the tool.",
            )


def _gemini(path: _Path, node: Record) -> Iterator[Breach]:
    why = "which Gemini's `parameters` lack"
    yield from _array_items(path, node)
    yield from _keywords(path, node, ("const",), why, 'Write `"type": "string"` with an `enum`.')
    yield from _keywords(
        path,
        node,
        _NOT_IN_GEMINI,
        why,
        "Leave it out, or send the schema as `parametersJsonSchema`.",
    )
    if isinstance(node.get("enum"), list) and "type" not in node:
        yield Breach(path, "has an `enum` with no `type`", 'Add `"type": "string"`.')
    elif isinstance(node.get("enum"), list) and not all(isinstance(v, str) for v in node["enum"]):
        yield Breach(
            (*path, "enum"),
            "has an `enum` of values that are not strings",
            "Write them as strings.",
        )
    yield from _property_keys(
        path, node, r"[A-Za-z_][A-Za-z0-9_]{0,63}", "Use up to 64 letters, digits and `_`."
    )


_RULES: Mapping[str, Callable[[_Path, Record], Iterator[Breach]]] = {
    "mcp": _mcp,
    "anthropic": _anthropic,
    "anthropic-strict": _anthropic_strict,
    "openai": _openai,
    "openai-strict": _openai_strict,
    "gemini": _gemini,
}


def schema_breaches(schema: Record, provider: str, is_strict: bool) -> Iterator[Breach]:
    """A tool that says `strict` is held to the provider's strict rules too."""
    base = provider.removesuffix("-strict")
    names = [base, f"{base}-strict"] if is_strict or base != provider else [base]
    for path, node in subschemas(schema):
        for name in filter(_RULES.__contains__, names):
            yield from _RULES[name](path, node)
