"""Makes up a small value that fits a JSON schema, for an answer that no model gave."""

import math
from typing import Any

from shelfscope.base.jsontext import Record, dig, record_of, records_of, strings_of, text_of

# A schema may refer to itself, and one from a client may ask for any size.
_DEEPEST, _MOST_ITEMS, _LONGEST = 12, 100, 10_000
_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "P1D",
    "email": "stand-in@example.com",
    "hostname": "example.com",
    "uri": "https://example.com/",
    "url": "https://example.com/",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "uuid4": "00000000-0000-4000-8000-000000000000",
}


def example_of(schema: Record, text: str) -> Any:
    """A value with only what `schema` requires. Its free strings are `text`.

    A string with a `pattern` fits only if the schema gives an example or a default for it.
    """
    return _Examples(schema, text).of(schema, 0)


class _Examples:
    def __init__(self, root: Record, text: str) -> None:
        self._root, self._text = root, text

    def of(self, schema: Record, depth: int) -> Any:
        if depth > _DEEPEST:
            return None
        if "const" in schema:
            return schema["const"]
        for key in ("enum", "examples"):
            if isinstance(schema.get(key), list) and schema[key]:
                return schema[key][0]
        if schema.get("default") is not None:
            return schema["default"]
        if (simpler := self._simplified(schema)) is not None:
            return self.of(simpler, depth + 1)
        match _type_of(schema):
            case "object":
                properties = record_of(schema.get("properties"))
                required = strings_of(schema.get("required"))
                return {key: self.of(record_of(properties.get(key)), depth + 1) for key in required}
            case "array":
                items = list(records_of(schema.get("prefixItems")))
                missing = min(_count(schema, "minItems"), _MOST_ITEMS) - len(items)
                items += [record_of(schema.get("items"))] * missing
                return [self.of(item, depth + 1) for item in items]
            case "integer" | "number" as kind:
                return _number(schema, is_whole=kind == "integer")
            case "boolean":
                return False
            case "null":
                return None
        return self._string(schema)

    def _simplified(self, schema: Record) -> Record | None:
        """The schema with one reference or choice resolved, or None if it has none."""
        if reference := text_of(schema.get("$ref")):
            steps = (s.replace("~1", "/").replace("~0", "~") for s in reference.split("/")[1:])
            return _merged(schema, "$ref", [record_of(dig(self._root, *steps))])
        if "allOf" in schema:
            parts = [self._simplified(each) or each for each in records_of(schema["allOf"])]
            return _merged(schema, "allOf", parts)
        for key in ("anyOf", "oneOf"):
            if choices := records_of(schema.get(key)):
                # Null ends a schema that refers to itself.
                nulls = [each for each in choices if _type_of(each) == "null"]
                return _merged(schema, key, (nulls or choices)[:1])
        return None

    def _string(self, schema: Record) -> str:
        if known := _FORMATS.get(text_of(schema.get("format"))):
            return known
        text = self._text.ljust(min(_count(schema, "minLength"), _LONGEST), ".")
        return text[: _count(schema, "maxLength")] if "maxLength" in schema else text


def _merged(schema: Record, without: str, others: list[Record]) -> Record:
    merged = {key: value for key, value in schema.items() if key != without}
    for other in others:
        properties = {**record_of(merged.get("properties")), **record_of(other.get("properties"))}
        required = [*strings_of(merged.get("required")), *strings_of(other.get("required"))]
        merged |= other
        if properties:
            merged |= {"properties": properties, "required": required}
    return merged


def _type_of(schema: Record) -> str:
    """One of the schema's types. Gemini writes them in capitals."""
    kinds = strings_of(schema.get("type")) or (text_of(schema.get("type")),)
    if "null" in kinds:
        return "null"
    return kinds[0].lower() or ("object" if "properties" in schema else "string")


def _count(schema: Record, key: str) -> int:
    """A limit on a size, or 0. Gemini writes it as a string."""
    written = str(schema.get(key))
    return int(written) if written.isdecimal() else 0


def _number(schema: Record, is_whole: bool) -> float:
    """The number nearest to 0 that is within the schema's limits."""
    limits = {key: value for key, value in schema.items() if type(value) in (int, float)}
    above = limits.get("exclusiveMinimum", -math.inf)
    below = limits.get("exclusiveMaximum", math.inf)
    low = max(limits.get("minimum", -math.inf), above)
    high = min(limits.get("maximum", math.inf), below)
    step = limits.get("multipleOf") or 1
    nearest = round(min(max(0, low), high) / step)
    for steps in (nearest, nearest + 1, nearest - 1):
        if low <= steps * step <= high and above < steps * step < below:
            return steps * step
    return nearest if is_whole else (low + high) / 2
