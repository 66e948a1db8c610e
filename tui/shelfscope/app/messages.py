"""The messages that widgets send to the app."""

from collections.abc import Hashable
from dataclasses import dataclass
from uuid import UUID

from textual.message import Message


@dataclass
class Select(Message):
    """Move the list to the entry with this label."""

    label: Hashable


@dataclass
class Edit(Message):
    """Open a file in the user's editor."""

    file: str
    line: int


@dataclass
class PutInConsole(Message):
    """Put a line into the console's input, without sending it."""

    line: str


@dataclass
class Resume(Message):
    """Resume a stored run in the console."""

    run: UUID
