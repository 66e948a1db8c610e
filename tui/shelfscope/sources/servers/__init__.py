"""Reading declarations of MCP servers. Nothing here starts one."""
