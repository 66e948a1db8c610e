"""The record of one call: what each stage of the pipeline produced."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from uuid import UUID

from shelfscope.base.errors import E_GATE_DENIED, E_TOOL_OUTCOME_UNKNOWN, AxError
from shelfscope.catalog.keys import IdemGuard, IdemKey
from shelfscope.catalog.values import ToolCall
from shelfscope.runs.model import unwrapped

NO_ANSWER = "it was claimed, and has no answer: it is still running, or its process died"


def outcome_unknown(name: str, why: str) -> AxError:
    """The error for a call that may or may not have taken effect."""
    recovery = (
        "It may or may not have taken effect, and it never runs again under this call number. "
        "Check its effect, then send it as a new call if it is still needed."
    )
    return AxError(E_TOOL_OUTCOME_UNKNOWN, f"know what {name} did", why, recovery)


class NothingHappened(Exception):
    """Raised by a handler that is sure it did not act, so that the call can be sent again."""


class Outcome(StrEnum):
    """The result of claiming a call's key. A `granted` call ran, but may have failed."""

    GRANTED = "granted"
    DUPLICATE = "duplicate"
    REFUSED = "refused"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Attempt:
    """One call. `asked` is what the model would send, and `resolved` the tool call inside it.

    `repeats` is an earlier position with the same action. `diverges` is true if this position
    already had a different action. `seq` is None only if the store failed to assign a position.
    `remarks` are notes about the answer, and are not stored. `is_stored` is false if saving the
    result failed.
    """

    run: UUID
    seq: int | None
    asked: ToolCall
    outcome: Outcome = Outcome.REFUSED
    resolved: ToolCall | None = None
    action: bytes | None = None
    key: IdemKey | None = None
    answer: Any = None
    error: AxError | None = None
    took_ms: float | None = None
    repeats: int | None = None
    diverges: bool = False
    is_stored: bool = True
    remarks: tuple[str, ...] = ()

    @property
    def call(self) -> ToolCall:
        """The intended tool and its arguments, even if the call was refused."""
        asked = self.asked
        return self.resolved or ToolCall(asked.id, *unwrapped(asked.name, asked.args))

    @property
    def is_running(self) -> bool:
        return self.outcome is Outcome.UNKNOWN and self.error is None

    def allowed_by(self, guard: IdemGuard) -> ToolCall:
        """The call to perform. Raises unless `guard` is for its action, run and position."""
        call = self.resolved
        if call and self.seq is not None:
            key = IdemKey.derive(self.run, self.seq, call.action())
            if isinstance(guard, IdemGuard) and guard.key == key:
                return call
        subject, recovery = "the guard is not this call's", "Claim the call's own key first."
        raise AxError(E_GATE_DENIED, f"call {self.call.name}", subject, recovery)

    def notes(self) -> list[str]:
        notes = []
        if self.outcome is Outcome.DUPLICATE:
            notes.append("It was already claimed: it gets the first answer, and nothing runs.")
        elif self.repeats is not None:
            notes.append(
                f"It repeats call {self.repeats}. A new call number makes a new key, so it runs."
            )
        if self.diverges:
            notes.append("It diverges: this call number was already used for a different call.")
        return [*notes, *self.remarks]

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {"outcome": self.outcome, "run": str(self.run), "seq": self.seq}
        found["key"] = self.key and str(self.key)
        if self.answer is not None:
            found["answer"] = self.answer
        if self.error:
            found["error"] = self.error.to_json()
        return found | {
            "repeats": self.repeats,
            "diverges": self.diverges,
            "duration_ms": self.took_ms,
            "notes": self.notes(),
        }
