"""A pager that only appends to a file, so that you can count how often it really acted."""

import sys
import time
from pathlib import Path

from mcp.server import MCPServer
from mcp_types import ToolAnnotations
from platformdirs import user_cache_path

LOG = Path("".join(sys.argv[1:2]) or user_cache_path("shelfscope") / "pages.log")
server = MCPServer("pager")


def sent() -> list[str]:
    return LOG.read_text("utf-8").splitlines() if LOG.exists() else []


@server.tool(structured_output=False)
def page(message: str) -> str:
    """Wake whoever is on call. Use it only when customers cannot pay."""
    LOG.parent.mkdir(parents=True, exist_ok=True)
    with LOG.open("a", encoding="utf-8") as log:
        print(time.strftime("%H:%M:%S"), " ".join(message.split()), file=log)
    print(f"page {len(sent())} is in {LOG}", file=sys.stderr)
    return f"Page number {len(sent())} was sent."


@server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
def history() -> str:
    """List the pages sent so far."""
    return "\n".join([f"Pages sent: {len(sent())}", *sent()])


server.run()
