"""A skill, command, agent or tool, and what the Catalog or a host made of it."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from shelfscope.base.text import shared_start
from shelfscope.catalog.index import ADMITTED, Standing
from shelfscope.sources.skills.doc import SkillDoc
from shelfscope.sources.tools.definitions import ToolDoc


class Status(StrEnum):
    """How much of an entry the model gets, worst first. Only a prediction says `at risk`."""

    LEFT_OUT = "left out"
    AT_RISK = "at risk"
    NAME_ONLY = "name only"
    CUT = "cut"
    WHOLE = "whole"


class PartKind(StrEnum):
    """What a part of a prompt is. An entry has one of these kinds too."""

    SYSTEM = "system"
    INSTRUCTIONS = "instructions"
    SKILL = "skill"
    COMMAND = "command"
    AGENT = "agent"
    TOOL = "tool"
    SERVER = "server"
    HOOK = "hook"
    MESSAGE = "message"
    OUTPUT_SCHEMA = "output-schema"
    OTHER = "other"


OFF = "off"
# What each state is called on screen and in the text of commands. JSON has the enums' own values.
STATE_NAMES: Mapping[Standing | Status, str] = {
    Standing.CORE: "in full",
    Standing.HINTED: "one line",
    Standing.BARE: "name only",
    Standing.OVERFLOW: "only counted",
    Standing.UNADMITTED: "not allowed",
    Standing.SHADOWED: "replaced",
    Standing.REFUSED: "not loaded",
    Status.LEFT_OUT: "left out",
    Status.AT_RISK: "at risk",
    Status.NAME_ONLY: "name only",
    Status.CUT: "cut",
    Status.WHOLE: "in full",
}
# The kinds of entry that a model can pick.
PICKED_KINDS = (PartKind.SKILL, PartKind.COMMAND, PartKind.AGENT, PartKind.TOOL)


class Cause(NamedTuple):
    """Why an entry is not whole. `code` is a finding's code, or empty if nothing needs fixing.

    `line` is in `file` if that is set, and otherwise in the entry's own file.
    """

    reason: str = ""
    fix: str = ""
    code: str = ""
    line: int = 1
    file: str = ""
    # Whether the host sends it later in a run, such as when a nearby file is read.
    is_on_demand: bool = False
    # Whether the user turned it off on purpose. Such a cause has no fix.
    is_off: bool = False


def switched_off(reason: str, line: int = 1, code: str = "skill-hidden") -> Cause:
    """The cause for what the user turned off on purpose."""
    return Cause(reason, "", code, line, is_off=True)


class Entry(NamedTuple):
    """One skill, command, agent, tool, instruction file or hook in one prompt."""

    name: str
    kind: PartKind
    file: str
    status: Status = Status.WHOLE
    cause: Cause = Cause()
    # The whole description, and the part of it that the model gets.
    disclosure: str = ""
    shown: str | None = None
    # Its row in the prompt.
    listed: str = ""
    # Such as "plugin kiln" or "server git".
    owner: str = ""
    # The predicted status, if the host's real request showed another.
    predicted: Status | None = None
    # Only the Catalog's entries have these: a finer status, and the parsed file.
    standing: Standing | None = None
    doc: SkillDoc | ToolDoc | None = None

    def __repr__(self) -> str:
        return f"<Entry {self.label}: {self.state}, {self.file}:{self.line}>"

    @property
    def label(self) -> str:
        return self.name if self.kind is PartKind.TOOL else f"{self.kind} {self.name}"

    @property
    def state(self) -> Standing | Status:
        """The standing in the Catalog, or else the status."""
        return self.standing or self.status

    @property
    def is_off(self) -> bool:
        return self.cause.is_off and self.status is Status.LEFT_OUT

    @property
    def word(self) -> str:
        """The name of its state, as people read it."""
        return OFF if self.is_off else STATE_NAMES[self.state]

    @property
    def status_word(self) -> str:
        """Like `word`, in the terms that the Catalog shares with the hosts."""
        return OFF if self.is_off else STATE_NAMES[self.status]

    @property
    def admitted(self) -> bool:
        """Whether the Catalog holds it."""
        return self.standing in ADMITTED

    @property
    def line(self) -> int:
        if self.doc:
            return self.doc.line
        return 1 if self.cause.file else self.cause.line

    @property
    def hash(self) -> str | None:
        return self.doc.entry.hash if isinstance(self.doc, SkillDoc) and self.doc.entry else None

    @property
    def lost(self) -> str:
        """The part of the description that the model does not get."""
        if self.status is Status.WHOLE:
            return ""
        kept, whole = self.shown or "", self.disclosure
        if self.status is Status.CUT:
            whole = whole.lstrip()
            kept = shared_start([kept, whole])
        return whole[len(kept) :]

    def left_out(self, cause: Cause) -> "Entry":
        return self._replace(status=Status.LEFT_OUT, cause=cause, shown=None, listed="")

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": self.kind,
            "status": self.status,
            "source": self.file,
            "shown": self.shown,
            "reason": self.cause.reason or None,
            "fix": self.cause.fix or None,
            "line": self.line,
            "predicted": self.predicted,
            "off": self.is_off,
        }
