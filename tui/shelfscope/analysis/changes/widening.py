"""Whether a new schema accepts every value that an old one did, however the two are written.

When it cannot tell, it answers no. It ignores annotations, `format` and added optional keys.
"""

from collections.abc import Iterator
from typing import Any

from shelfscope.base.jsontext import Record, compact, dig, record_of, strings_of

_MOST_STEPS = 20_000
_ANNOTATIONS = {
    "title", "description", "default", "examples", "deprecated", "format", "$comment", "$schema",
    "$defs", "definitions", "readOnly", "writeOnly", "nullable",
}  # fmt: skip
_TYPES = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}
LEAST_COUNTS = ("minLength", "minItems", "minProperties")
MOST_COUNTS = ("maxLength", "maxItems", "maxProperties")
_BOUNDS = {
    "minimum": ("minimum", "exclusiveMinimum"),
    "exclusiveMinimum": ("exclusiveMinimum",),
    "maximum": ("maximum", "exclusiveMaximum"),
    "exclusiveMaximum": ("exclusiveMaximum",),
}


class _TooComplex(Exception):
    """The schemas cannot be compared, or not within the limit on steps."""


class Widening:
    """Compares parts of two schemas. References are followed inside each one's root."""

    def __init__(self, old_root: Any, new_root: Any) -> None:
        self._old_root, self._new_root = old_root, new_root
        self._steps = 0
        self._in_progress: set[tuple[int, int]] = set()

    def holds(self, old: Any, new: Any) -> bool:
        """Whether every value that fits `old` fits `new`. An added optional key is allowed."""
        try:
            return self._covers(old, new)
        except (_TooComplex, RecursionError):
            return False

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _TooComplex

    def _covers(self, old: Any, new: Any) -> bool:
        pair = id(old), id(new)
        if pair in self._in_progress:
            # A recursive schema: this pair is already being compared.
            return True
        self._in_progress.add(pair)
        try:
            now = list(self._alternatives(new, self._new_root))
            return all(
                any(self._accepts(was, each) for each in now)
                for was in self._alternatives(old, self._old_root)
            )
        finally:
            self._in_progress.remove(pair)

    def _alternatives(self, schema: Any, root: Any) -> Iterator[Record]:
        """`schema` as plain choices, each with one type or value at most."""
        self._step()
        if not isinstance(schema, dict | bool):
            raise _TooComplex
        if schema is False:
            return
        schema = record_of(schema)
        if schema.get("nullable") is True:
            yield {"type": "null"}
        rules = {key: value for key, value in schema.items() if key not in _ANNOTATIONS}
        key, choices = _choices(rules, root)
        if not key:
            yield rules
            return
        rest = {other: value for other, value in rules.items() if other != key}
        for choice in choices:
            for each in self._alternatives(choice, root):
                if any(compact(rest[both]) != compact(each[both]) for both in rest.keys() & each):
                    raise _TooComplex
                yield from self._alternatives(rest | each, root)

    def _accepts(self, old: Record, new: Record) -> bool:
        self._step()
        if not record_of(old.get("properties")).keys() <= record_of(new.get("properties")).keys():
            return False
        # These change what `items` and `additionalProperties` apply to.
        if any(old.get(key) != new.get(key) for key in ("prefixItems", "patternProperties")):
            return False
        return all(self._keeps(key, old, new[key]) for key in new)

    def _keeps(self, key: str, old: Record, now: Any) -> bool:
        """Whether one rule of the new choice holds for every value of the old choice."""
        was = old.get(key)
        if key == "type":
            kind = _TYPES.get(type(old["const"])) if "const" in old else was
            return bool(kind == now or (kind, now) == ("integer", "number"))
        if key == "properties":
            before, after = record_of(was), record_of(now)
            return all(self._covers(before[name], after[name]) for name in before)
        if key in ("items", "additionalProperties"):
            return self._covers(old.get(key, True), now)
        if key == "required":
            return set(strings_of(now)) <= set(strings_of(was))
        if key in (*_BOUNDS, *LEAST_COUNTS, *MOST_COUNTS) and isinstance(now, int | float):
            limits = [old.get(each) for each in _BOUNDS.get(key, (key,))]
            numbers = [limit for limit in limits if isinstance(limit, int | float)]
            is_floor = key in LEAST_COUNTS or key.endswith("inimum")
            return any(limit >= now if is_floor else limit <= now for limit in numbers)
        text = compact(now)
        return key in old and compact(was) == text and '"$ref"' not in text


def _choices(rules: Record, root: Any) -> tuple[str, list[Any]]:
    """The first keyword that offers alternatives, with those. The keyword is empty if none does."""
    if "$ref" in rules:
        start, *path = str(rules["$ref"]).split("/")
        return "$ref", [dig(root, *path) if start == "#" else None]
    for key, value in rules.items():
        if not isinstance(value, list):
            continue
        if key == "anyOf" or (key == "allOf" and len(value) == 1):
            return key, value
        if key in ("type", "enum"):
            return key, [{"const" if key == "enum" else key: each} for each in value]
    return "", []
