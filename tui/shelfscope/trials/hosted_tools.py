"""Removes from a request whatever the provider itself would run, or store."""

import re

from shelfscope.base.jsontext import Record, dig, record_of, records_of, text_of

# The types of tool that the client runs, and the tool searches, which only read the request.
_RUN_BY_CLIENT = re.compile(
    r"function|custom|namespace|tool_search.*|local_shell|apply_patch|computer.*"
    r"|(bash|text_editor|memory)_\d+"
)
_GEMINI_FUNCTIONS = ("functionDeclarations", "function_declarations")
_ACTING_KEYS = (
    "mcp_servers",
    "container",
    "web_search_options",
    "conversation",
    "background",
    "prompt",
)


def _kept(tool: Record) -> Record | None:
    kind = text_of(tool.get("type"))
    if kind == "shell":
        return tool if dig(tool, "environment", "type") in (None, "local") else None
    if kind or "name" in tool:
        return tool if not kind or _RUN_BY_CLIENT.fullmatch(kind) else None
    return {key: tool[key] for key in _GEMINI_FUNCTIONS if key in tool} or None


def without_hosted_tools(body: Record) -> tuple[Record, list[str]]:
    """The body, and the names of what was removed."""
    if isinstance(body.get("request"), dict):
        inner, removed = without_hosted_tools(body["request"])
        return body | {"request": inner}, removed
    removed, tools = [key for key in _ACTING_KEYS if body.get(key)], []
    body = {key: value for key, value in body.items() if key not in removed}
    given = body.get("tools")
    for tool in [given] if isinstance(given, dict) else records_of(given):
        kept = _kept(tool)
        tools += [kept] if kept else []
        if kept != tool:
            removed += [str(tool["type"])] if "type" in tool else tool.keys() - (kept or {}).keys()
    if removed and "tools" in body:
        body["tools"], choice = tools, record_of(body.get("tool_choice"))
        names = [None, *(tool.get("name") for tool in tools)]
        if not tools or choice.get("type") in removed or choice.get("name") not in names:
            body.pop("tool_choice", None)
        if not tools:
            del body["tools"]
    if isinstance(body.get("input"), list):
        # A Responses request can also declare tools in an item of its input.
        items = [without_hosted_tools(x) if dig(x, "tools") else (x, []) for x in body["input"]]
        body["input"] = [item for item, _ in items]
        removed += [name for _, names in items for name in names]
    return body, removed
