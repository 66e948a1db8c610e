"""A tool definition in each provider's wire shape."""

from typing import TYPE_CHECKING, Any

from shelfscope.base.jsontext import compact

if TYPE_CHECKING:
    from shelfscope.catalog.catalog import CatalogView
    from shelfscope.catalog.values import ToolDef
    from shelfscope.prompts.request import SentTool

DIALECTS = ("anthropic", "openai", "openai-responses", "mcp", "gemini")


def in_dialect(tool: "ToolDef | SentTool", dialect: str = "anthropic") -> dict[str, Any]:
    """`dialect` is one of `DIALECTS`."""
    about = {"name": tool.name, "description": tool.description}
    match dialect:
        case "anthropic":
            return {**about, "input_schema": tool.input_schema}
        case "openai":
            return {"type": "function", "function": {**about, "parameters": tool.input_schema}}
        case "openai-responses":
            return {"type": "function", **about, "parameters": tool.input_schema}
        case "mcp":
            return {**about, "inputSchema": tool.input_schema}
        case "gemini":
            return {**about, "parametersJsonSchema": tool.input_schema}
    raise ValueError(f"no such dialect: {dialect}")


def tools_text(catalog: "CatalogView", dialect: str = "anthropic") -> str:
    """`tool_defs` as it goes over the wire."""
    return compact([in_dialect(tool, dialect) for tool in catalog.tool_defs()])
