"""A server's state, in its own module so that using it does not import asyncio."""

from enum import StrEnum


class ServerState(StrEnum):
    """The state of the connection to a server."""

    NOT_CONNECTED = "not connected"
    CONNECTING = "connecting"
    CONNECTED = "connected"
    FAILED = "failed"
