"""Parses and writes the console's call syntax, and builds argument templates from schemas."""

import json
import re
from typing import Any

from shelfscope.base.errors import AxError, invalid
from shelfscope.base.jsontext import parse_strictly, pretty, record_of
from shelfscope.catalog.catalog import CatalogView
from shelfscope.catalog.entries import ToolMeta
from shelfscope.catalog.tool_names import ToolNames
from shelfscope.catalog.values import ToolCall

_SYNTAX_HELP = "Write `name {json}` or a bare `name`, or paste a tool_use or tool-call object."


def parse_line(line: str) -> ToolCall:
    """Parse a console line. The call's id is empty unless the line gives one."""
    name, brace, _ = line.partition("{")
    if not line.strip():
        raise invalid("read the call", "the line is empty", _SYNTAX_HELP)
    if not brace:
        if stray := re.search(r"""\s+(?=["'\[]|\w+=)""", line.strip()):
            subject = f"the arguments are not a JSON object (column {stray.end() + 1})"
            raise invalid("read the call", subject, _SYNTAX_HELP)
        return ToolCall("", line.strip(), {})
    value = _parse_json(line, len(name))
    return ToolCall("", name.strip(), value) if name.strip() else _from_pasted_object(value)


def is_message(line: str, catalog: CatalogView) -> bool:
    """Whether a line is words for a model, and not a call, even a mistyped one."""
    first, _, rest = " ".join(line.split()).partition(" ")
    if (
        "{" in first
        or rest.startswith("{")
        or catalog.tool(our_name(line.partition("{")[0].strip(), catalog))
    ):
        return False
    if catalog.tool(first) and re.match(r"""["'\[]|\w+=""", rest):
        return False
    # Chinese and Japanese have no spaces.
    return bool(rest) or not first.isascii()


def json_error_location(line: str) -> tuple[int, int] | None:
    """The row and column, from 0, where the line's JSON stops being valid."""
    start = line.find("{")
    try:
        json.loads(line[start:] if start >= 0 else "{}")
    except json.JSONDecodeError as error:
        before = line[: start + error.pos]
        return before.count("\n"), len(before.rpartition("\n")[2])
    except (ValueError, RecursionError):
        pass
    return None


def _parse_json(text: str, start: int = 0) -> Any:
    try:
        return parse_strictly(text[start:])
    except json.JSONDecodeError as error:
        raise _json_error(text, start + error.pos, error.msg) from None
    except ValueError as error:
        subject = f"the arguments are not strict JSON: {error}"
        raise invalid("read the call", subject, "Write plain JSON, each key once.") from None


def _json_error(text: str, position: int, problem: str) -> AxError:
    start = text.rfind("\n", 0, position) + 1
    line, column = text.count("\n", 0, position) + 1, position - start + 1
    before, after = text[max(start, position - 40) : position], text[position:].partition("\n")[0]
    where = f"line {line}, column {column}" if "\n" in text.strip() else f"column {column}"
    recovery = f"Fix the JSON at the mark: {before}⟪{after[:1] or ' '}⟫{after[1:20]}"
    return invalid("read the call", f"bad JSON at {where}: {problem.removesuffix(' at')}", recovery)


def _from_pasted_object(value: dict[str, Any]) -> ToolCall:
    inner = value["function"] if isinstance(value.get("function"), dict) else value
    if not isinstance(inner.get("name"), str):
        raise invalid("read the call", "the object names no tool", _SYNTAX_HELP)
    key = next((key for key in ("input", "arguments", "args") if key in inner), None)
    args = inner[key] if key else {}
    if key == "arguments" and isinstance(args, str):
        args = _parse_json(args) if args.strip() else {}
    call_id = value.get("call_id") or value.get("id")
    return ToolCall(call_id if isinstance(call_id, str) else "", inner["name"], args)


def as_line(name: str, args: object) -> str:
    """A line that is safe to show and parses back to the same call."""
    if not name.isprintable():
        name, args = "call", {"name": name, "args": args}
    return f"{name} {pretty(args, indent=None)}"


def our_name(name: str, catalog: CatalogView) -> str:
    """The Catalog's name for a host's spelling such as `mcp__server__tool`, or else `name`."""
    if not catalog.tool(name) and catalog.tool(f"server_{name}"):
        # `--server` chose this label, so its user need not type it.
        return f"server_{name}"
    return ToolNames.of(catalog).our_name(name, any_server=False)


def with_next_argument(line: str, catalog: CatalogView) -> str | None:
    """`line` with a placeholder for the tool's next missing argument, or None if there is none."""
    try:
        call = parse_line(line)
    except AxError:
        return None
    tool = catalog.tool(our_name(call.name, catalog))
    root = json.loads(tool.schema) if tool and isinstance(call.args, dict) else {}
    for key, schema in record_of(root.get("properties")).items():
        if key not in call.args:
            return as_line(call.name, {**call.args, key: _placeholder(schema, root, 1)})
    return None


def blank_answer(schema: dict[str, Any]) -> object:
    """A placeholder for every field that a server asks the user for."""
    return _placeholder(
        {**schema, "type": "object", "required": list(record_of(schema.get("properties")))},
        schema,
        0,
    )


def skeleton(tool: ToolMeta) -> str:
    """A line that calls `tool` with a placeholder for each required argument."""
    root = json.loads(tool.schema)
    return as_line(tool.name, _placeholder({**root, "type": "object"}, root, 0))


def _placeholder(schema: object, root: dict[str, Any], depth: int) -> object:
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
            return _placeholder(target, root, depth + 1)
        for key in ("anyOf", "oneOf", "allOf"):
            if isinstance(options := schema.get(key), list) and options:
                return _placeholder(options[0], root, depth + 1)
    kind = schema.get("type", "object" if properties else "string")
    kind = kind[0] if isinstance(kind, list) and kind else kind
    if kind == "object":
        required = schema.get("required")
        names = map(str, required) if isinstance(required, list) else ()
        return {name: _placeholder(properties.get(name, {}), root, depth + 1) for name in names}
    if kind == "array":
        return [_placeholder(schema["items"], root, depth + 1)] if schema.get("items") else []
    minimum = schema.get("minimum", 0)
    return {"string": "", "integer": minimum, "number": minimum, "boolean": False}.get(str(kind))
