"""A server on the SDK, and so of the newest protocol era. Given a file, it serves HTTP on loopback
and writes its port there."""

import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from starlette.responses import Response

server = MCPServer("sdk")


@server.tool()
def whoami(context: Context) -> str:
    """Says whether the secret header came."""
    return str(context.request_context.request.headers.get("authorization") == "Bearer s3cret")


@server.tool()
async def grow(context: Context) -> str:
    """Adds a tool."""
    server.add_tool(lambda: "new", name="grown", description="New.")
    await context.notify_tools_changed()
    return "grown"


@server.tool()
def die() -> str:
    """Exits in the middle of a call."""
    os._exit(1)


@server.resource("notes://today")
def today() -> str:
    """The day's note."""
    return "Fire at cone 6. " * 1000 + "The end."


@server.resource("notes://day/{day}")
def a_day(day: str) -> str:
    return f"On {day}, glaze."


@server.prompt()
def greet(who: str, times: int = 1) -> str:
    """Greets someone."""
    return f"Hello, {who}{'!' * times}"


def gateway():
    """Answers a call to `grow` as a proxy that gave up waiting would."""
    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        gives_up = (b"mcp-name", b"grow") in scope.get("headers", ())
        await (Response("Gateway Timeout", 504) if gives_up else app)(scope, receive, send)

    return guarded


if sys.argv[1:]:
    listener = socket.create_server(("127.0.0.1", 0))
    Path(sys.argv[1]).write_text(str(listener.getsockname()[1]))
    uvicorn.Server(uvicorn.Config(gateway, log_level="error", factory=True)).run([listener])
else:
    server.run()
