"""A request divided into parts, with a status for every skill and tool."""

from enum import StrEnum
from typing import Any, NamedTuple

from shelfscope.core.text import shared_start, size, tokens


class Evidence(StrEnum):
    """How a context is known."""

    PREDICTED = "predicted"
    CAPTURED = "captured"
    RECORDED = "recorded"


class Status(StrEnum):
    """What a host makes of an entry, worst first. Only a prediction says `at risk`."""

    LEFT_OUT = "left out"
    AT_RISK = "at risk"
    NAME_ONLY = "name only"
    CUT = "cut"
    WHOLE = "whole"


class PartKind(StrEnum):
    """What a span of a request is. An entry is a skill, a command, an agent or a tool."""

    SYSTEM = "system"
    INSTRUCTIONS = "instructions"
    SKILL = "skill"
    COMMAND = "command"
    AGENT = "agent"
    TOOL = "tool"
    SERVER = "server"
    HOOK = "hook"
    MESSAGE = "message"
    OTHER = "other"


class Part(NamedTuple):
    """`source` is None for the host's own text.

    `owner` is such as "plugin kiln" or "server git".
    """

    kind: PartKind
    name: str
    source: str | None
    text: str = ""
    owner: str = ""


class Cause(NamedTuple):
    """Why an entry is not whole. `code` is that of a finding; it is empty if nothing is amiss."""

    reason: str = ""
    fix: str = ""
    code: str = ""
    line: int = 1


class Account(NamedTuple):
    """What became of one entry.

    `text` is its whole description as the host reads it, `shown` is what the model gets of that,
    and `listed` is its row in the prompt. `predicted` is set where a capture overruled the rules.
    """

    name: str
    kind: PartKind
    source: str
    status: Status = Status.WHOLE
    cause: Cause = Cause()
    text: str = ""
    shown: str | None = None
    listed: str = ""
    owner: str = ""
    predicted: Status | None = None

    @property
    def label(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def file(self) -> str:
        return self.source

    @property
    def line(self) -> int:
        return self.cause.line

    @property
    def lost(self) -> str:
        """The words of the description that the model does not get."""
        kept = self.shown or ""
        if self.status is Status.CUT:
            kept = shared_start([kept, self.text])
        if self.status is Status.WHOLE:
            return ""
        return self.text[len(kept) :]

    def left_out(self, cause: Cause) -> "Account":
        return self._replace(status=Status.LEFT_OUT, cause=cause, shown=None, listed="")

    def to_json(self) -> dict[str, Any]:
        facts = {key: getattr(self, key) for key in ("name", "kind", "status", "source", "shown")}
        advice = {"reason": self.cause.reason or None, "fix": self.cause.fix or None}
        return facts | advice | {"line": self.line, "predicted": self.predicted}


class Context(NamedTuple):
    """`version` is the host's; in a prediction, the one that the rules were checked against."""

    host: str
    title: str
    version: str | None
    evidence: Evidence
    parts: tuple[Part, ...] = ()
    entries: tuple[Account, ...] = ()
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
