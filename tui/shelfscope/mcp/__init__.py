"""The MCP client that connects to a workspace's servers, and the MCP server behind `serve`."""
