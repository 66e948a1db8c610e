"""Holds back a model's call that may repeat an action which the model does not know about.

What was done comes from the store. Memory adds only which answers this process has handed over,
and when. docs/catalog.md states the rule.
"""

import contextlib
import itertools
import json
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from uuid import UUID

from shelfscope.base.errors import E_GATE_DENIED, E_TOOL_UNAVAILABLE, AxError
from shelfscope.base.text import clip
from shelfscope.calls.attempt import Attempt, Outcome
from shelfscope.calls.history import HELD_BACK, History, PastCall, unanswered_elsewhere
from shelfscope.calls.likeness import Likeness
from shelfscope.calls.store import Store, StoredResult
from shelfscope.catalog.values import ToolCall
from shelfscope.runs.model import answer_text, unwrapped

# A host that lost `serve` starts it again as a new run. Its unknown calls count for this long.
_RECONNECT_SECONDS = 24 * 60 * 60
# Of calls with equal facts, this many of the newest are searched for a rewording.
_REWORDINGS_SEARCHED = 100
_CALLS_LISTED = 10


@dataclass
class Sending:
    """One call on its way through this process. Its times are ticks of a counter."""

    sent_at: int
    # Whether the caller chose the position.
    has_seq: bool
    answered_at: int | None = None


class Holds:
    """Decides which of one run's calls are held back.

    With `spans_runs`, the unknown calls of the workspace's earlier connections count too.
    """

    def __init__(self, store: Store, run: UUID, spans_runs: bool) -> None:
        self._store = store
        self._run = run
        self._history = History(store, run)
        self._elsewhere: list[PastCall] | None = None if spans_runs else []
        self._acted: dict[PastCall, bool] = {}
        self._lock = threading.Lock()
        self._ticks = itertools.count()
        self._in_flight: Counter[str] = Counter()
        self._first_sent_at: dict[str, int] = {}
        self._sent_from_here: dict[int, Sending] = {}

    @contextlib.contextmanager
    def sending(self, asked: ToolCall | str, seq: int | None) -> Iterator[Sending]:
        """Mark a call as in flight. Equal calls that overlap all count as sent with the first."""
        identity = _identity(asked)
        with self._lock:
            self._in_flight[identity] += 1
            sent_at = self._first_sent_at.setdefault(identity, next(self._ticks))
        sending = Sending(sent_at, has_seq=seq is not None)
        try:
            yield sending
            with self._lock:
                sending.answered_at = next(self._ticks)
        finally:
            with self._lock:
                self._in_flight[identity] -= 1
                if not self._in_flight[identity]:
                    del self._in_flight[identity], self._first_sent_at[identity]

    def place(self, sending: Sending, seq: int) -> None:
        """Note the position that a call was given."""
        self._sent_from_here[seq] = sending

    def check(self, attempt: Attempt, sending: Sending, has_handler: bool) -> Attempt:
        """Return `attempt`, with an error if it is held back.

        Call it in the transaction that claims the key, so that no other call comes between.
        """
        seq = attempt.seq
        assert seq is not None
        self._history.refresh()
        likeness = Likeness.of(attempt.call.name, attempt.call.args)
        forgotten = self._forgotten(attempt.call.name, seq)
        for past in self._similar(likeness):
            is_known = self._is_known(past, seq, sending)
            if past.is_hold:
                if is_known:
                    return attempt
                continue
            if not self._may_have_acted(past):
                continue
            result = self._store.result_of(past.key)
            # A handler that raised may have acted first. A server's own error is its answer.
            has_failed = result.error is not None
            is_in_doubt = result.outcome is Outcome.UNKNOWN or (has_handler and has_failed)
            if is_known and not is_in_doubt:
                break
            is_alongside = self._overlaps(past, sending) and not has_failed
            if is_alongside and past.likeness != likeness:
                # Calls that a model sends together, in different words, are different calls.
                continue
            if past.run == str(self._run):
                attempt = replace(attempt, repeats=past.seq)
            others = [other for other in forgotten if other.key != past.key]
            return self._held(attempt, [past, *others])
        if self._holds_known(forgotten, seq, sending) < len(forgotten):
            return self._held(attempt, forgotten)
        return attempt

    def _similar(self, likeness: Likeness) -> Iterator[PastCall]:
        """The claims and holds that resemble a call, newest first."""
        recent = self._history.by_facts[likeness.facts][-_REWORDINGS_SEARCHED:]
        for past in reversed(recent):
            if past.likeness.resembles(likeness):
                yield past
        for past in reversed(self._history.by_whole[likeness.whole]):
            if past.row < recent[0].row:
                yield past
        if self._elsewhere is None:
            since = time.time() - _RECONNECT_SECONDS
            self._elsewhere = unanswered_elsewhere(self._store, self._run, since)
        for past in reversed(self._elsewhere):
            if past.likeness.resembles(likeness):
                yield past

    def _forgotten(self, tool: str, seq: int) -> list[PastCall]:
        """The tool's claims that the run left behind when it went back to a used position."""
        claims = list(self._history.displaced.values())
        if seq in self._history.at:
            claims += [past for past in self._history.at.values() if past.key and past.seq >= seq]
        return [past for past in claims if past.tool == tool and self._may_have_acted(past)]

    def _may_have_acted(self, past: PastCall) -> bool:
        """Whether a claim may have acted. A result never changes, so it is read only once."""
        if past in self._acted:
            return self._acted[past]
        result = self._store.result_of(past.key)
        was_not_sent = result.error is not None and result.error.code == E_TOOL_UNAVAILABLE
        acted = result.outcome is not Outcome.REFUSED and not was_not_sent
        if result.outcome is not Outcome.UNKNOWN:
            self._acted[past] = acted
        return acted

    def _holds_known(self, forgotten: list[PastCall], seq: int, sending: Sending) -> int:
        """How many holds have told the model about `forgotten`. Each claim is worth one hold."""
        if not forgotten:
            return 0
        oldest = min(past.row for past in forgotten)
        return sum(
            hold.tool == forgotten[0].tool and self._is_known(hold, seq, sending)
            for hold in self._history.holds
            if hold.row > oldest
        )

    def _overlaps(self, past: PastCall, sending: Sending) -> bool:
        """Whether `past` came through here, and had no answer yet when `sending` was sent."""
        earlier = self._sent_from_here.get(past.seq)
        if earlier is None or earlier is sending or past.run != str(self._run):
            return False
        return earlier.answered_at is None or earlier.answered_at > sending.sent_at

    def _is_known(self, past: PastCall, seq: int, sending: Sending) -> bool:
        """Whether the model could have had the result of `past` when it sent the call at `seq`."""
        if self._history.at.get(past.seq) is not past or past.seq >= seq:
            return False
        if self._overlaps(past, sending):
            return False
        return sending.has_seq or past.seq in self._sent_from_here

    def _held(self, attempt: Attempt, earlier: list[PastCall]) -> Attempt:
        lines = [f"{HELD_BACK}, because it may repeat what was already done:"]
        for past in earlier[:_CALLS_LISTED]:
            args = clip(json.dumps(past.args, ensure_ascii=False), 1000)
            lines.append(f"- {past.tool} {args} {_what_happened(self._store.result_of(past.key))}")
        if len(earlier) > _CALLS_LISTED:
            lines.append(f"- and {len(earlier) - _CALLS_LISTED} more calls to this tool")
        recovery = "This call did not run, and may not be needed. Sending it again will run it."
        first = self._store.result_of(earlier[0].key)
        if first.outcome is Outcome.UNKNOWN and first.error is None:
            recovery += " If the earlier call is still running, wait for it to end first."
        error = AxError(E_GATE_DENIED, f"call {attempt.call.name}", "\n".join(lines), recovery)
        return replace(attempt, error=error)


def _identity(asked: ToolCall | str) -> str:
    """Equal for equal calls, whether or not they go through `call`."""
    if isinstance(asked, str):
        return asked
    try:
        return Likeness.of(*unwrapped(asked.name, asked.args)).whole
    except (TypeError, ValueError, RecursionError):
        # Arguments that are not JSON are refused later.
        return ""


def _what_happened(result: StoredResult) -> str:
    if result.error:
        return f"may have acted. It ended with: {result.error.subject}"
    if result.outcome is Outcome.UNKNOWN:
        return "may have acted. It has no answer: it is still running, or its process died."
    answer = result.answer
    is_from_a_server = isinstance(answer, dict) and "content" in answer
    if isinstance(answer, str) or is_from_a_server:
        return f"ran, and answered: {clip(answer_text(answer), 4000)}"
    return f"ran, and answered: {clip(json.dumps(answer, ensure_ascii=False), 4000)}"
