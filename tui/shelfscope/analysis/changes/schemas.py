"""What changed in a schema, and whether a call that was valid before may now be refused."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from shelfscope.analysis.changes.widening import LEAST_COUNTS, MOST_COUNTS, Widening
from shelfscope.base.jsontext import compact, pointer, record_of, strings_of
from shelfscope.base.text import clip

_Path = tuple[str | int, ...]
_NAMED = ("properties", "$defs", "definitions", "patternProperties")
_FLOORS = ("minimum", "exclusiveMinimum", *LEAST_COUNTS)
_CEILINGS = ("maximum", "exclusiveMaximum", *MOST_COUNTS)
_NARROWING = (
    "const",
    "pattern",
    "multipleOf",
    "uniqueItems",
    "not",
    "allOf",
    "$ref",
    "if",
    "dependentRequired",
    "prefixItems",
    "items",
)
_ABSENT: Any = object()


class SchemaChange(NamedTuple):
    """`old` and `new` are JSON text, or None where the part is absent."""

    pointer: str
    old: str | None
    new: str | None
    breaks: bool = False
    is_order: bool = False

    def __str__(self) -> str:
        if self.is_order:
            return f"only the order of {self.pointer or 'its keys'}: {self.old} became {self.new}"
        sides = (clip(side or "absent", 300) for side in (self.old, self.new))
        return f"{self.pointer}: {' → '.join(sides)}" + "  (breaks old calls)" * self.breaks


def _narrows(key: str, old: Any, new: Any) -> bool:
    if key == "nullable":
        return old is True
    if new is _ABSENT:
        return False
    if key == "required":
        return not set(strings_of(new)) <= set(strings_of(old))
    if key == "type":
        allowed = {*strings_of(new), *["integer"] * ("number" in strings_of(new))}
        return old is _ABSENT or not set(strings_of(old)) <= allowed
    if key in ("enum", "anyOf", "oneOf"):
        return (
            not isinstance(old, list) or not isinstance(new, list) or any(v not in new for v in old)
        )
    if key in (*_FLOORS, *_CEILINGS):
        if not isinstance(old, int | float) or not isinstance(new, int | float):
            return not (key in LEAST_COUNTS and new == 0)
        return new > old if key in _FLOORS else new < old
    if key in ("additionalProperties", "unevaluatedProperties"):
        return old is not False and new not in (True, {})
    return key in _NARROWING and new not in (False, {})


def schema_changes(old: Any, new: Any) -> list[SchemaChange]:
    """Each changed part. A part does not break old calls if the schema around it only widened."""
    return list(_changes(old, new, (), False, Widening(old, new)))


def _changes(
    old: Any, new: Any, path: _Path, holds_names: bool, widening: Widening
) -> Iterator[SchemaChange]:
    """`holds_names` says that the keys here are the author's names, not keywords."""
    changes = list(_changed_keys(old, new, path, holds_names, widening))
    is_harmless = not holds_names and any(c.breaks for c in changes) and widening.holds(old, new)
    return (change._replace(breaks=change.breaks and not is_harmless) for change in changes)


def _changed_keys(
    old: Any, new: Any, path: _Path, holds_names: bool, widening: Widening
) -> Iterator[SchemaChange]:
    before, after = record_of(old), record_of(new)
    orders = [key for key in before if key in after], [key for key in after if key in before]
    if orders[0] != orders[1]:
        yield SchemaChange(
            pointer(*path), ", ".join(orders[0]), ", ".join(orders[1]), is_order=True
        )
    for key in before | after:
        was, now, here = before.get(key, _ABSENT), after.get(key, _ABSENT), (*path, key)
        texts = [None if value is _ABSENT else compact(value) for value in (was, now)]
        if texts[0] == texts[1]:
            continue
        is_data = not holds_names and key in ("default", "const", "examples")
        has_branches = (
            key in ("anyOf", "oneOf", "allOf", "prefixItems")
            and isinstance(was, list)
            and isinstance(now, list)
        )
        if isinstance(was, dict) and isinstance(now, dict) and not is_data:
            yield from _changes(was, now, here, not holds_names and key in _NAMED, widening)
        elif has_branches and len(was) == len(now) and any(branch not in now for branch in was):
            for n, (one, other) in enumerate(zip(was, now, strict=True)):
                yield from _changes(one, other, (*here, n), False, widening)
        elif holds_names or key == "properties":
            # A removed argument is either refused or silently ignored, so it counts as a break.
            yield SchemaChange(pointer(*here), texts[0], texts[1], now is _ABSENT or now is False)
        else:
            yield SchemaChange(pointer(*here), texts[0], texts[1], _narrows(key, was, now))
