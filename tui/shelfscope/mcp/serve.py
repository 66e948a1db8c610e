"""An MCP server on stdio that serves one fixed Catalog to a host."""

import json
import sys
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from shelfscope.base.text import one_line
from shelfscope.calls.attempt import Attempt
from shelfscope.calls.dispatcher import PipelineDispatcher
from shelfscope.calls.pipeline import Pipeline
from shelfscope.catalog.values import ToolCall
from shelfscope.sources.snapshot import Snapshot

# This `_meta` key names the upstream server. It is removed, since the host's server is shelfscope.
_SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"


def _text(text: str, **more: Any) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], **more}


def _result(attempt: Attempt, protocol: str) -> dict[str, Any]:
    answer = attempt.answer
    if answer is None:
        return _text(str(attempt.error), isError=True)
    if isinstance(answer, str):
        return _text(answer)
    if attempt.resolved and attempt.resolved.name == "read":
        return _text(json.dumps(answer, ensure_ascii=False))
    result = {"content": [], **answer}
    if isinstance(meta := result.pop("_meta", None), dict) and meta.keys() - {_SERVER_INFO_KEY}:
        result["_meta"] = {key: value for key, value in meta.items() if key != _SERVER_INFO_KEY}
    if not _is_valid_result(result, protocol):
        # A protocol error would invite the host to retry the call.
        notice = (
            "The call ran, so do not send it again, but its result is not valid MCP. The result: "
        )
        return _text(notice + json.dumps(answer, ensure_ascii=False), isError=True)
    return result


def _marked_as_not_stored(result: dict[str, Any], attempt: Attempt) -> dict[str, Any]:
    """The model needs only the result, so the cause goes to the host's log."""
    for remark in attempt.remarks:
        print(f"shelfscope: call {attempt.seq}: {one_line(remark)}", file=sys.stderr, flush=True)
    return {**result, "_meta": {**result.get("_meta", {}), "shelfscope/stored": False}}


def _is_valid_result(result: dict[str, Any], protocol: str) -> bool:
    try:
        types.CallToolResult.model_validate(result)
    except ValidationError:
        return False
    return protocol in MODERN_PROTOCOL_VERSIONS or isinstance(
        result.get("structuredContent"), dict | None
    )


async def serve(snapshot: Snapshot, pipeline: Pipeline, instructions: Mapping[str, str]) -> None:
    """Serve until the host closes stdin.

    The connection is one run. `instructions` maps each server's label to its instructions.
    """
    dispatcher = PipelineDispatcher(snapshot, pipeline)
    tools = dispatcher.tools("mcp")
    for tool in tools:
        # MCP requires it, and a host rejects the whole list if one tool lacks it.
        tool["inputSchema"]["type"] = "object"

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": tools})

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> Any:
        call = ToolCall(str(context.request_id), params.name, params.arguments or {})
        attempt = await dispatcher.attempt(call)
        result = {**_result(attempt, context.protocol_version), "resultType": "complete"}
        return result if attempt.is_stored else _marked_as_not_stored(result, attempt)

    server: Server[Any] = Server(
        "shelfscope",
        version=version("shelfscope"),
        instructions=dispatcher.system()
        + "".join(f"\n## {label}\n{text}\n" for label, text in instructions.items() if text),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
