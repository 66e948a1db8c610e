"""Recognises the lines of a rollout that a fork or a sub-agent copied from its parent."""

from shelfscope.base.jsontext import Record, amount, dig

# The copies are written in one burst. No model answers as quickly as this.
_LONGEST_GAP_MS = 100


class CopiedLines:
    """Older releases mark no line as a copy, and give the copies new timestamps."""

    def __init__(self) -> None:
        self._has_header = False
        # From the header: the ordinal of a sub-agent's first own line, and a fork's parent.
        self._first_own = 0
        self._parent: object = None
        self._is_copying = False
        self._last_ms = 0.0

    def is_copied(self, record: Record, time_ms: float | None) -> bool:
        """It must be called for every line, in order."""
        is_header = record.get("type") == "session_meta"
        if is_header and not self._has_header:
            self._has_header = True
            self._first_own = amount(dig(record, "payload", "subagent_history_start_ordinal"))
            self._parent = dig(record, "payload", "forked_from_id")
        if self._first_own:
            return amount(record.get("ordinal")) < self._first_own
        if is_header and self._parent and dig(record, "payload", "id") == self._parent:
            self._is_copying = True
        elif time_ms is None or time_ms - self._last_ms > _LONGEST_GAP_MS:
            self._is_copying = False
        self._last_ms = time_ms or 0
        return self._is_copying
