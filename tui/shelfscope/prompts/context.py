"""A request divided into parts, with a status for every skill and tool."""

from enum import StrEnum
from typing import Any, NamedTuple

from shelfscope.core.text import size, tokens
from shelfscope.sources.entries import Entry, PartKind


class Evidence(StrEnum):
    """How a context is known."""

    PREDICTED = "predicted"
    CAPTURED = "captured"
    RECORDED = "recorded"


class Part(NamedTuple):
    """`source` is None for the host's own text.

    `owner` is such as "plugin kiln" or "server git".
    """

    kind: PartKind
    name: str
    source: str | None
    text: str = ""
    owner: str = ""


class Context(NamedTuple):
    """`version` is the host's; in a prediction, the one that the rules were checked against."""

    host: str
    title: str
    version: str | None
    evidence: Evidence
    parts: tuple[Part, ...] = ()
    entries: tuple[Entry, ...] = ()
    model: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def bytes(self) -> int:
        return sum(size(part.text) for part in self.parts)

    @property
    def provenance(self) -> str:
        if self.evidence is Evidence.PREDICTED:
            return f"predicted, by the rules of {self.version}"
        return f"{self.evidence} from {self.version or self.title}"

    def to_json(self) -> dict[str, Any]:
        return {
            **{
                key: getattr(self, key) for key in ("host", "version", "evidence", "model", "bytes")
            },
            "tokens": tokens(self.bytes),
            "parts": [part._asdict() | {"bytes": size(part.text)} for part in self.parts],
            "entries": [entry.to_json() for entry in self.entries],
            "notes": list(self.notes),
        }
