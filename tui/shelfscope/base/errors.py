"""The one shape of a refusal."""

from collections.abc import Iterable
from typing import Any

E_INVALID_ARGS = "E_INVALID_ARGS"
E_GATE_DENIED = "E_GATE_DENIED"
E_TOOL_FAILED = "E_TOOL_FAILED"
E_TOOL_UNAVAILABLE = "E_TOOL_UNAVAILABLE"
E_TOOL_OUTCOME_UNKNOWN = "E_TOOL_OUTCOME_UNKNOWN"
E_STORE = "E_STORE"
E_CONFIG = "E_CONFIG"


class AxError(Exception):
    """A refusal: what was tried (`action`), what is wrong (`subject`) and what to do next."""

    def __init__(
        self, code: str, action: str, subject: str, recovery: str, nearby: Iterable[str] = ()
    ) -> None:
        self.code = code
        self.action = action
        self.subject = subject
        self.recovery = recovery
        self.nearby = tuple(nearby)
        super().__init__(code, action, subject, recovery, self.nearby)

    def __str__(self) -> str:
        close = f"\nClose names: {', '.join(self.nearby)}" if self.nearby else ""
        return f"{self.code}: cannot {self.action}: {self.subject}\n{self.recovery}{close}"

    def to_json(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "action": self.action,
            "subject": self.subject,
            "recovery": self.recovery,
            "nearby": list(self.nearby),
        }


def invalid(action: str, subject: str, recovery: str, nearby: Iterable[str] = ()) -> AxError:
    """A refusal of what the caller gave."""
    return AxError(E_INVALID_ARGS, action, subject, recovery, nearby)


def nearest(name: str, names: Iterable[str], *, limit: int = 3, cutoff: int = 60) -> list[str]:
    """The names most like `name`, best first. `cutoff` is a likeness from 0 to 100."""
    from rapidfuzz import fuzz, process

    found = process.extract(
        name,
        sorted(names),
        scorer=fuzz.ratio,
        processor=str.lower,
        limit=limit,
        score_cutoff=cutoff,
    )
    return [match[0] for match in found]
