"""The type that each setting of an MCP server must have."""

from collections.abc import Iterator
from typing import NamedTuple

from shelfscope.base.jsontext import Record
from shelfscope.sources.host_files import Dialect

_TYPES: dict[str, type] = {
    **dict.fromkeys(("type", "url", "http_url", "cwd", "env_file", "bearer_name"), str),
    **dict.fromkeys(("args", "only", "without", "env_names"), list),
    **dict.fromkeys(("env", "headers", "header_names"), dict),
    **dict.fromkeys(("enabled", "disabled"), bool),
    **dict.fromkeys(("timeout_seconds", "connect_timeout_seconds"), float),
}
_TYPE_NAMES = {
    str: "text in quotes",
    list: "a list",
    dict: "a table of names and values",
    bool: "true or false, with no quotes",
    float: "a number, with no quotes",
}


class WrongType(NamedTuple):
    """A key whose value has the wrong type. `rule` continues "`key` must ..."."""

    key: str
    rule: str
    fix: str


def wrong_types(server: Record, dialect: Dialect) -> Iterator[WrongType]:
    """The settings of one server that its program cannot read. No value is quoted."""
    for field, expected in {"command": dialect.command_type, **_TYPES}.items():
        key = dialect.keys.get(field, "")
        value = server.get(key)
        if value is None:
            continue
        is_number = expected is float and type(value) is int
        if not (isinstance(value, expected) or is_number):
            yield WrongType(key, f"be {_TYPE_NAMES[expected]}", _fix(field, key, expected))
        elif field in dialect.text_only and not _holds_only_text(value):
            yield WrongType(key, "hold only text", f"Put each value in `{key}` in quotes.")


def _holds_only_text(value: object) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _fix(field: str, key: str, expected: type) -> str:
    if field != "command":
        return f"Write `{key}` as {_TYPE_NAMES[expected]}."
    if expected is list:
        return 'Write `command` as a list: ["PROGRAM", "ARGUMENT", …].'
    return "Give only the program in `command`, as text, and its arguments in `args`."
