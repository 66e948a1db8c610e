"""The types that a Session shares with its Server. Importing them does not load the MCP SDK."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeAlias

from shelfscope.base.jsontext import Record
from shelfscope.mcp.server_log import ServerLog

# Takes the server's label, its question and a schema. Returns the answer, or None to decline.
AskUser: TypeAlias = Callable[[str, str, Record], Awaitable[Record | None]]


class Transport(NamedTuple):
    """The protocol variant to use. `is_legacy` skips `server/discover`."""

    is_legacy: bool = False
    is_sse: bool = False


class ServerDetails(NamedTuple):
    """Server instructions, resources and prompts, and the protocol version."""

    protocol: str = ""
    instructions: str = ""
    resources: Sequence[Record] = ()
    prompts: Sequence[Record] = ()


class SessionCallbacks(NamedTuple):
    """How a Session reports events.

    `warn` takes a problem, its fix and a word that identifies it. `sign_in` takes a URL, and
    `progress` a status text.
    """

    log: ServerLog
    warn: Callable[[str, str, str], None]
    sign_in: Callable[[str], None]
    progress: Callable[[str], None]
    ask_user: AskUser | None


class SessionExpired(Exception):
    """The server rejected a call without running it, because the session has expired."""
