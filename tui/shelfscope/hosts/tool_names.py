"""Where the probes still import `ToolNames` from."""

from shelfscope.catalog.tool_names import ToolNames as ToolNames
