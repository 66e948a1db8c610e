"""Recognises the lines of a rollout that a fork or a sub-agent copied from its parent."""

from shelfscope.base.jsontext import Record, amount, dig

# The copies are written in one burst. No model answers as quickly as this.
_LONGEST_GAP_MS = 100


class CopiedLines:
    """Older releases mark no line as a copy, and give the copies new timestamps."""

    def __init__(self) -> None:
        self._header: Record | None = None
        self._is_copying = False
        self._last_ms = 0.0

    def is_copied(self, record: Record, time_ms: float | None) -> bool:
        """It must be called for every line, in order."""
        is_header = record.get("type") == "session_meta"
        if is_header and self._header is None:
            self._header = record
        first_own = amount(dig(self._header, "payload", "subagent_history_start_ordinal"))
        if first_own:
            return amount(record.get("ordinal")) < first_own
        parent = dig(self._header, "payload", "forked_from_id")
        if is_header and parent and dig(record, "payload", "id") == parent:
            self._is_copying = True
        elif time_ms is None or time_ms - self._last_ms > _LONGEST_GAP_MS:
            self._is_copying = False
        self._last_ms = time_ms or 0
        return self._is_copying
