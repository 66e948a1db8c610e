"""MCP: connections to live servers, and `serve`."""
