"""One tool, in any manifest shape, to a ToolDoc."""

import json
import re
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from shelfscope.base.errors import AxError
from shelfscope.base.files import parse_json
from shelfscope.base.findings import (
    Finding,
    Severity,
    Unreadable,
    first_hidden,
    hidden_warning,
    lookalike_notes,
)
from shelfscope.base.jsontext import compact, dig, pointer
from shelfscope.base.text import size
from shelfscope.catalog.entries import CostTier, Effect, Render, Temporal, ToolMeta, check_tool
from shelfscope.catalog.tool_names import labelled

SCHEMA_KEYS = (
    "inputSchema",
    "input_schema",
    "parameters",
    "params",
    "parametersJsonSchema",
    "parameters_json_schema",
)
WRAPPERS = ("function", "toolSpec")
_MISNAMED_SCHEMA = {"inputschema", "schema", "arguments", "args", "parameter", "properties"}
_NEVER_NULL = ("type", "properties", "required", "additionalProperties", "description", "title")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_ESCAPE = re.compile(r"\\(u....|.)")
_Choice = TypeVar("_Choice", bound=StrEnum)


class ToolPlace(NamedTuple):
    """Where a tool is defined. `pointer` leads to it inside the file."""

    file: str
    line: int
    pointer: str = ""


class ToolDoc(NamedTuple):
    """A tool as it was read. `tool` is None if it is refused, and `findings[0]` says why.

    `own_name` is the name that its server knows; `schema_key` is the key that held its schema.
    """

    name: str
    place: ToolPlace
    tool: ToolMeta | None
    findings: tuple[Finding, ...] = ()
    label: str | None = None
    own_name: str = ""
    schema_key: str = ""
    size: int = 0
    output_schema: str = ""
    is_strict: bool = False
    is_idempotent: bool = False
    # `tool.schema`. Comparing it notices reordered keys, or 1 changed to true; dicts would not.
    schema: str = ""

    @property
    def file(self) -> str:
        return self.place.file

    @property
    def line(self) -> int:
        return self.place.line

    @property
    def disclosure(self) -> str:
        return self.tool.disclosure if self.tool else ""


def definition_size(tool: ToolMeta) -> int:
    """The bytes of a tool's definition in Anthropic's shape, without parsing its schema."""
    shell = {"name": tool.name, "description": tool.disclosure, "input_schema": {}}
    return size(compact(shell)) - len("{}") + size(tool.schema)


def read_tool(raw: object, place: ToolPlace, label: str | None) -> ToolDoc:
    """A tool that cannot be used comes back refused, with the reason."""
    for wrapper in WRAPPERS:
        if isinstance(raw, dict) and isinstance(raw.get(wrapper), dict):
            raw, place = raw[wrapper], place._replace(pointer=place.pointer + pointer(wrapper))
    own_name = raw.get("name") if isinstance(raw, dict) else None
    if not isinstance(raw, dict) or not isinstance(own_name, str) or not own_name.strip():
        where = place.pointer or "the root"
        message = f"the tool at {where} is not an object with a `name` that is text"
        return _refused(f"(no name: {where})", place, message, "Give it a name.")
    name = labelled(label, own_name)
    reading = _DefinitionReader(raw, name, place)
    try:
        tool = reading.tool()
        check_tool(tool)
    except AxError as error:
        return _refused(name, place, error.subject, error.recovery, name)
    except Unreadable as error:
        return _refused(name, place, f"{name}: {error.message}", error.fix, name)
    # The schema's text spells controls as escapes.
    unescaped = _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), tool.schema)
    if hidden := first_hidden(name + tool.disclosure + unescaped):
        reading.findings.append(hidden_warning(hidden, name, place.file, place.line, name))
    reading.findings += lookalike_notes(tool.disclosure, name, place.file, place.line, name)
    findings, key = tuple(reading.findings), reading.schema_key
    output = "" if raw.get("outputSchema") is None else json.dumps(raw["outputSchema"], default=str)
    is_strict, is_idempotent = (
        raw.get("strict") is True,
        dig(raw, "annotations", "idempotentHint") is True,
    )
    return ToolDoc(
        name,
        place,
        tool,
        findings,
        label,
        own_name,
        key,
        definition_size(tool),
        output,
        is_strict,
        is_idempotent,
        tool.schema,
    )


def _as_json_schema(node: Any, key: str = "") -> Any:
    """Gemini's `parameters` spell types in capitals, and may give counts as text."""
    if isinstance(node, list):
        return [_as_json_schema(item) for item in node]
    if isinstance(node, dict):
        return {key: _as_json_schema(value, key) for key, value in node.items()}
    if isinstance(node, str) and key in _COUNTS and re.fullmatch("[0-9]{1,19}", node):
        return int(node)
    return node.lower() if isinstance(node, str) and key == "type" else node


def _refused(name: str, place: ToolPlace, message: str, fix: str, *subject: str) -> ToolDoc:
    finding = Finding(
        Severity.ERROR, "bad-tool", place.file, place.line, message, fix, place.pointer, subject
    )
    return ToolDoc(name, place, None, (finding,))


class _DefinitionReader:
    """Fills in what a shape lacks, and notes what a host would mind."""

    def __init__(self, raw: dict[str, Any], name: str, place: ToolPlace) -> None:
        self.raw, self.name, self.place = raw, name, place
        self.findings: list[Finding] = []
        self.schema_key = next((key for key in SCHEMA_KEYS if raw.get(key) is not None), "")

    def warn(self, code: str, key: str, message: str, fix: str, *details: str) -> None:
        file, line, at = self.place
        at += pointer(key) if key else ""
        message, subject = f"{self.name} {message}", (self.name, *details)
        self.findings.append(Finding(Severity.WARNING, code, file, line, message, fix, at, subject))

    def tool(self) -> ToolMeta:
        hints = self.raw.get("annotations")
        read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
        timeout = self.raw.get("timeout_ms")
        if timeout is not None and (type(timeout) is not int or not 0 < timeout < 2**53):
            raise Unreadable(
                "bad-tool",
                "`timeout_ms` is not a positive whole number",
                "Set it to a number of milliseconds, such as 30000.",
            )
        for key in ("annotations", "outputSchema", "title"):
            if self.schema_key == "inputSchema" and self.raw.get(key, ...) is None:
                message = f"has `{key}: null`, which strict MCP clients reject"
                self.warn("null-field", key, message, "Leave the key out.", key)
        return ToolMeta(
            self.name,
            self.description(),
            self.schema(),
            self.choice("effect", Effect.READ if read_only else Effect.CONNECTOR),
            self.choice("cost_tier", CostTier.LIGHT),
            timeout,
            self.choice("render", Render.GENERIC),
            self.choice("temporal", Temporal.TIMELESS),
        )

    def choice(self, key: str, default: _Choice) -> _Choice:
        given = self.raw.get(key)
        try:
            return default if given is None else type(default)(str(given).strip().lower())
        except ValueError:
            fix = f"Use one of: {', '.join(type(default))}."
            raise Unreadable("bad-tool", f"`{key}` is not a known value", fix) from None

    def description(self) -> str:
        for key in ("disclosure", "description"):
            if isinstance(text := self.raw.get(key), str) and text.strip():
                return text
        stand_in = f"The tool {self.name} (no description given)"
        message = f"has no description that is text, so the model is told {stand_in!r}"
        self.warn("no-tool-description", "", message, "Say in a sentence what it does.")
        return stand_in

    def schema(self) -> dict[str, Any]:
        key = self.schema_key
        if not key:
            other = [k for k in self.raw if k.lower().replace("_", "") in _MISNAMED_SCHEMA]
            fix = "Put a JSON Schema under `inputSchema`."
            if other:
                fix = f"Put a JSON Schema under `inputSchema`, not `{other[0]}`."
            # OpenAI's and Gemini's shapes may leave the parameters out.
            if other or not (self.raw.get("type") or "/function" in self.place.pointer):
                self.warn("no-schema", "", "has no input schema, so any arguments fit", fix)
            return {"type": "object", "properties": {}}
        schema = self.raw[key]
        if self.place.pointer.endswith("/toolSpec"):
            schema = dig(schema, "json") or schema
        elif dig(schema, "type") == "OBJECT":
            schema = _as_json_schema(schema)
        if isinstance(schema, str):
            try:
                schema = parse_json(schema)[0]
            except Unreadable as error:
                message = f"its schema is given as a string, and {error.message}"
                raise Unreadable("bad-tool", message, "Write the schema as an object.") from None
            message = "has its schema as a JSON string; it is parsed here, but hosts reject it"
            self.warn("schema-as-string", key, message, "Write the schema as an object.")
        if not isinstance(schema, dict):
            raise Unreadable("bad-tool", f"`{key}` is not an object", "Write it as a JSON Schema.")
        if schema.get("type") != "object":
            message = 'has a schema whose root is not `"type": "object"`, which hosts require'
            self.warn("schema-root-type", key, message, 'Put `"type": "object"` at its root.')
        if nulls := [k for k in _NEVER_NULL if schema.get(k, ...) is None]:
            message = (
                f"has `{nulls[0]}: null` in its schema; it is dropped here, but hosts reject it"
            )
            self.warn("null-field", key, message, "Leave the key out.", nulls[0])
            schema = {k: value for k, value in schema.items() if k not in nulls}
        return schema
