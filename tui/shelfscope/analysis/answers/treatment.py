"""The values in an answer of `why`."""

from typing import Any, NamedTuple

from shelfscope.catalog.index import Standing
from shelfscope.sources.entries import OFF, STATE_NAMES, Entry, Status


class Treatment(NamedTuple):
    """What one host, the Catalog or a recorded program does with one thing."""

    host: str
    kind: str | None
    name: str
    status: Status
    source: str | None = None
    line: int = 1
    reason: str = ""
    fix: str = ""
    # Exactly what the model gets of it.
    text: str = ""
    # None if no run was found, or if such a thing is never called.
    used: int | None = None
    off: bool = False
    description: str = ""
    # The finer state that it has in the Catalog.
    standing: Standing | None = None
    # Whether no run used it, but too few have had the chance.
    too_early: bool = False
    # Each message that its calls failed with, and how often, the commonest first.
    failures: tuple[tuple[str, int], ...] = ()

    @property
    def word(self) -> str:
        """The name of its state, as people read it."""
        return OFF if self.off else STATE_NAMES[self.standing or self.status]

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict()
        del fields["description"], fields["standing"]
        for key in ("reason", "fix", "text"):
            fields[key] = fields[key] or None
        fields["failures"] = [{"message": text, "times": times} for text, times in self.failures]
        return fields


class Explanation(NamedTuple):
    """The whole answer. `treatments` has the hosts that are in use first."""

    name: str
    treatments: list[Treatment]
    rivals: list[Entry]
    try_command: str | None
