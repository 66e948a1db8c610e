"""The console's syntax for a call, and a skeleton of arguments to start from."""

import json
import re
from typing import Any

from shelfscope.core.catalog import CatalogView
from shelfscope.core.entries import Tool
from shelfscope.core.errors import AxError, invalid
from shelfscope.core.jsontext import parse_strictly, pretty, record_of
from shelfscope.core.text import snake_case
from shelfscope.core.values import ToolCall

_FORMS = "Write `name {json}` or a bare `name`, or paste a tool_use or tool-call object."


def parse_line(line: str) -> ToolCall:
    """A call with no id of its own has an empty one."""
    name, brace, _ = line.partition("{")
    if not line.strip():
        raise invalid("read the call", "the line is empty", _FORMS)
    if not brace:
        if stray := re.search(r"""\s+(?=["'\[]|\w+=)""", line.strip()):
            subject = f"the arguments are not a JSON object (column {stray.end() + 1})"
            raise invalid("read the call", subject, _FORMS)
        return ToolCall("", line.strip(), {})
    value = _json(line, len(name))
    return ToolCall("", name.strip(), value) if name.strip() else _pasted(value)


def _json(text: str, start: int = 0) -> Any:
    try:
        return parse_strictly(text[start:])
    except json.JSONDecodeError as error:
        raise _pointed(text, start + error.pos, error.msg) from None
    except ValueError as error:
        subject = f"the arguments have no exact form: {error}"
        raise invalid("read the call", subject, "Write plain JSON, each key once.") from None


def _pointed(text: str, position: int, problem: str) -> AxError:
    start = text.rfind("\n", 0, position) + 1
    line, column = text.count("\n", 0, position) + 1, position - start + 1
    before, after = text[max(start, position - 40) : position], text[position:].partition("\n")[0]
    where = f"line {line}, column {column}" if "\n" in text.strip() else f"column {column}"
    recovery = f"Mend it at the mark: {before}⟪{after[:1] or ' '}⟫{after[1:20]}"
    return invalid("read the call", f"bad JSON at {where}: {problem.removesuffix(' at')}", recovery)


def _pasted(value: dict[str, Any]) -> ToolCall:
    inner = value["function"] if isinstance(value.get("function"), dict) else value
    if not isinstance(inner.get("name"), str):
        raise invalid("read the call", "the object names no tool", _FORMS)
    key = next((key for key in ("input", "arguments", "args") if key in inner), None)
    args = inner[key] if key else {}
    if key == "arguments" and isinstance(args, str):
        args = _json(args) if args.strip() else {}
    call_id = value.get("call_id") or value.get("id")
    return ToolCall(call_id if isinstance(call_id, str) else "", inner["name"], args)


def as_line(name: str, args: object) -> str:
    """A line that is safe to show and parses back to the same call."""
    if not name.isprintable():
        name, args = "call", {"name": name, "args": args}
    return f"{name} {pretty(args, indent=None)}"


def our_name(name: str, catalog: CatalogView) -> str:
    """The tool that a host's spelling stands for, such as `mcp__server__tool`; or else `name`."""

    if catalog.tool(name) or not re.match(r"mcp_|\w+[-.]", name):
        return name
    bare = snake_case(name).removeprefix("mcp_")
    spellings = (bare, re.sub("^plugin_[a-z0-9]+_", "", bare))
    found = [e.name for e in catalog.listed if e.kind == "tool" and snake_case(e.name) in spellings]
    return found[0] if len(found) == 1 else name


def with_next_argument(line: str, catalog: CatalogView) -> str | None:
    """`line` with a blank for one more of its tool's arguments, if there is one."""
    try:
        call = parse_line(line)
    except AxError:
        return None
    tool = catalog.tool(our_name(call.name, catalog))
    root = json.loads(tool.schema) if tool and isinstance(call.args, dict) else {}
    for key, schema in record_of(root.get("properties")).items():
        if key not in call.args:
            return as_line(call.name, {**call.args, key: _blank(schema, root, 1)})
    return None


def blank_answer(schema: dict[str, Any]) -> object:
    """A blank for every field that a server asks for."""
    return _blank(
        {**schema, "type": "object", "required": list(record_of(schema.get("properties")))},
        schema,
        0,
    )


def skeleton(tool: Tool) -> str:
    """A line that calls `tool` with a blank for each required argument."""
    root = json.loads(tool.schema)
    return as_line(tool.name, _blank({**root, "type": "object"}, root, 0))


def _blank(schema: object, root: dict[str, Any], depth: int) -> object:
    if not isinstance(schema, dict) or depth > 6:
        return None
    for key in ("const", "default"):
        if key in schema and depth:
            return schema[key]
    if isinstance(choices := schema.get("enum"), list) and choices:
        return choices[0]
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        properties = {}
        if str(ref := schema.get("$ref")).startswith("#/"):
            target: Any = root
            for step in str(ref)[2:].split("/"):
                target = target.get(step) if isinstance(target, dict) else None
            return _blank(target, root, depth + 1)
        for key in ("anyOf", "oneOf", "allOf"):
            if isinstance(options := schema.get(key), list) and options:
                return _blank(options[0], root, depth + 1)
    kind = schema.get("type", "object" if properties else "string")
    kind = kind[0] if isinstance(kind, list) and kind else kind
    if kind == "object":
        required = schema.get("required")
        names = map(str, required) if isinstance(required, list) else ()
        return {name: _blank(properties.get(name, {}), root, depth + 1) for name in names}
    if kind == "array":
        return [_blank(schema["items"], root, depth + 1)] if schema.get("items") else []
    least = schema.get("minimum", 0)
    return {"string": "", "integer": least, "number": least, "boolean": False}.get(str(kind))
