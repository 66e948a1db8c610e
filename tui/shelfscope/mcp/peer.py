"""What a Conversation needs from the server's owner, and what it learns beside the tools."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeAlias

from shelfscope.core.jsontext import Record
from shelfscope.mcp.server_log import ServerLog

# Given the server's label, its message and a schema, the user's answer; or None to decline.
AskUser: TypeAlias = Callable[[str, str, Record], Awaitable[Record | None]]


class Transport(NamedTuple):
    """How a server is spoken to. `is_legacy` skips `server/discover`."""

    is_legacy: bool = False
    is_sse: bool = False


class Offer(NamedTuple):
    """All but its tools."""

    protocol: str = ""
    instructions: str = ""
    resources: Sequence[Record] = ()
    prompts: Sequence[Record] = ()


class Listener(NamedTuple):
    """`warn` takes a fault, its fix and its topic, `sign_in` an address, `progress` some words."""

    log: ServerLog
    warn: Callable[[str, str, str], None]
    sign_in: Callable[[str], None]
    progress: Callable[[str], None]
    ask_user: AskUser | None


class SessionExpired(Exception):
    """The server refused a call unread, because it no longer knows the session."""
