"""Whether a schema is valid: its dialect, its references and its patterns."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import jsonschema
import referencing.jsonschema
import regress
from jsonschema.exceptions import best_match
from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]
from referencing.exceptions import Unresolvable

from shelfscope.base.jsontext import pointer
from shelfscope.base.text import clip
from shelfscope.catalog.schema.quick_check import is_surely_sound

Path: TypeAlias = tuple[str | int, ...]

_DIALECTS: dict[str, Any] = {
    "draft-04": jsonschema.Draft4Validator,
    "draft-06": jsonschema.Draft6Validator,
    "draft-07": jsonschema.Draft7Validator,
    "2019-09": jsonschema.Draft201909Validator,
    "2020-12": jsonschema.Draft202012Validator,
}
# Keywords whose subschemas judge the same value as their parent, so a loop through them never ends.
_IN_PLACE = {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"}
_BY_NAME = {
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
}
_SUBSCHEMAS = {
    *_IN_PLACE,
    *_BY_NAME,
    "items",
    "prefixItems",
    "additionalItems",
    "contains",
    "propertyNames",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
}


class Fault(NamedTuple):
    """What is wrong with a schema, and where in it."""

    pointer: str
    message: str


def dialect(schema: object) -> str:
    """The draft that `$schema` names, however its address is spelled; 2020-12 by default."""
    named = str(schema.get("$schema")) if isinstance(schema, dict) else ""
    return next((name for name in _DIALECTS if name in named), "2020-12")


def validator(schema: Any) -> Any:
    """A jsonschema validator in the schema's own dialect."""
    # With a registry of our own, a `$ref` is never fetched.
    return _DIALECTS[dialect(schema)](schema, registry=referencing.Registry())


@lru_cache(maxsize=1024)
def ecma(pattern: str) -> regress.Regex:
    """Unicode mode, for `\\p{L}`; failing that the web's older syntax, which allows `\\:`."""
    needless = re.sub(r"\\([\W_])", lambda escape: f"\\u{{{ord(escape[1]):x}}}", pattern)
    try:
        return regress.Regex(needless, "u")
    except regress.RegressError:
        return regress.Regex(pattern)


def _children(node: dict[str, Any]) -> Iterator[tuple[Path, dict[str, Any]]]:
    for key, value in node.items():
        if key not in _SUBSCHEMAS:
            continue
        if isinstance(value, list):
            yield from (((key, n), sub) for n, sub in enumerate(value) if isinstance(sub, dict))
        elif isinstance(value, dict) and key in _BY_NAME:
            yield from (((key, n), sub) for n, sub in value.items() if isinstance(sub, dict))
        elif isinstance(value, dict):
            yield (key,), value


def subschemas(node: object, path: Path = ()) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The schema and each one inside it. Values under `default`, `enum` and the like are data."""
    if isinstance(node, dict):
        yield path, node
        for step, child in _children(node):
            yield from subschemas(child, path + step)


def patterns_of(node: dict[str, Any]) -> Iterator[tuple[Path, str]]:
    """Each pattern of one subschema, with its path."""
    if isinstance(node.get("pattern"), str):
        yield ("pattern",), node["pattern"]
    if isinstance(node.get("patternProperties"), dict):
        yield from ((("patternProperties", key), key) for key in node["patternProperties"])


@lru_cache(maxsize=16384)
def fault(text: str) -> Fault | None:
    """The first reason that the schema in `text` cannot judge arguments."""
    schema = json.loads(text)
    name = dialect(schema)
    meta = _DIALECTS[name].META_SCHEMA
    try:
        if is_surely_sound(schema):
            return None
        if error := best_match(_DIALECTS[name](meta).iter_errors(schema)):
            message = f"it is not valid JSON Schema {name}: {clip(error.message, 200)}"
            return Fault(pointer(*error.absolute_path), message)
        return _bad_pattern(schema) or _bad_reference(schema, meta["$schema"])
    except RecursionError:
        return Fault("", "it nests too deeply to be checked")


def _bad_pattern(schema: object) -> Fault | None:
    for path, node in subschemas(schema):
        for step, pattern in patterns_of(node):
            try:
                ecma(pattern)
            except regress.RegressError as error:
                message = f"the pattern {clip(pattern, 80)!r} is not ECMA-262: {error}"
                return Fault(pointer(*path, *step), message)
    return None


def _bad_reference(schema: Any, dialect_id: str) -> Fault | None:
    if not any("$ref" in node for _, node in subschemas(schema)):
        return None
    specification = referencing.jsonschema.specification_with(dialect_id)
    ending: set[int] = set()

    def loops(node: object, resolver: Any, trail: frozenset[int]) -> bool:
        if not isinstance(node, dict) or id(node) in ending:
            return False
        if id(node) in trail:
            return True
        onward = [
            (child, resolver.in_subresource(specification.create_resource(child)))
            for step, child in _children(node)
            if step[0] in _IN_PLACE
        ]
        if "$ref" in node:
            target = resolver.lookup(node["$ref"])
            onward.append((target.contents, target.resolver))
        if any(loops(child, inner, trail | {id(node)}) for child, inner in onward):
            return True
        ending.add(id(node))
        return False

    def visit(node: dict[str, Any], resolver: Any, path: Path) -> Fault | None:
        if "$ref" in node:
            where, ref = pointer(*path, "$ref"), node["$ref"]
            try:
                if loops(node, resolver, frozenset()):
                    return Fault(where, f"the $ref {ref!r} leads back to itself for ever")
            except (Unresolvable, ValueError, TypeError, AttributeError):
                return Fault(where, f"the $ref {ref!r} leads to nothing inside the schema")
        for step, child in _children(node):
            inner = resolver.in_subresource(specification.create_resource(child))
            if found := visit(child, inner, path + step):
                return found
        return None

    try:
        return visit(schema, REGISTRY.resolver_with_root(specification.create_resource(schema)), ())
    except (ValueError, TypeError, AttributeError):
        return Fault("", "one of its $id values is not an address")
