"""What a widget may ask of the app."""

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
class Try(Message):
    """Put a line into the console."""

    line: str


@dataclass
class Resume(Message):
    """Take a stored run up in the console."""

    run: UUID
