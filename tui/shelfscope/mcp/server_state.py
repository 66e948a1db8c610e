"""A server's state. It stands alone so that naming one does not import asyncio."""

from enum import StrEnum


class ServerState(StrEnum):
    """How far connecting to a server has come."""

    NOT_CONNECTED = "not connected"
    CONNECTING = "connecting"
    CONNECTED = "connected"
    FAILED = "failed"
