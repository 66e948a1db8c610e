"""An index of one run's stored calls, for finding those that a new call may repeat."""

import json
from collections import defaultdict
from dataclasses import dataclass
from uuid import UUID

from shelfscope.calls.likeness import Likeness
from shelfscope.calls.store import Store

# How the error of a call that was held back begins. It tells a hold from other refusals.
HELD_BACK = "it was held back"

_COLUMNS = "calls.rowid, calls.started, run, seq, name, args, key, error"


@dataclass(frozen=True, eq=False)
class PastCall:
    """A stored call. It has a `key` if it was claimed. `row` grows with each call stored."""

    row: int
    started: float
    run: str
    seq: int
    tool: str
    args: object
    key: str | None
    is_hold: bool
    likeness: Likeness


def _read(store: Store, query: str, *values: object) -> list[PastCall]:
    calls = []
    for row, started, run, seq, name, args, key, error in store.rows(query, *values):
        with store.reporting_damage_in(run):
            tool = json.loads(name)
            is_hold = key is None and str(json.loads(error)["subject"]).startswith(HELD_BACK)
            # Of any other refusal, only the position matters.
            args = json.loads(args) if key or is_hold else None
            likeness = Likeness.of(tool, args)
            calls.append(PastCall(row, started, run, int(seq), tool, args, key, is_hold, likeness))
    return calls


def unanswered_elsewhere(store: Store, run: UUID, since: float) -> list[PastCall]:
    """The `unknown` calls of other runs that have the same origin and workspace as `run`.

    A call is left out if the same action was claimed again later, in any of those runs.
    """
    query = (
        "WITH others AS (SELECT other.id FROM runs AS other JOIN runs AS this"
        "  USING (origin, workspace) WHERE this.id = ? AND other.id != this.id)"
        f" SELECT {_COLUMNS} FROM calls WHERE run IN others AND outcome = 'unknown'"
        " AND started > ? AND NOT EXISTS (SELECT 1 FROM calls AS later WHERE later.run IN others"
        "  AND later.action_hash = calls.action_hash AND later.rowid > calls.rowid"
        "  AND later.outcome = 'granted') ORDER BY calls.rowid"
    )
    return _read(store, query, str(run), since)


class History:
    """The calls of a run. `refresh` reads only what any process has stored since the last time."""

    def __init__(self, store: Store, run: UUID) -> None:
        self._store = store
        self._run = str(run)
        self._clear()

    def _clear(self) -> None:
        self._newest: PastCall | None = None
        # The call that each position was last used for.
        self.at: dict[int, PastCall] = {}
        # The claims whose position was later used for another call, by key.
        self.displaced: dict[str, PastCall] = {}
        # Claims and holds, oldest first, by `Likeness.whole` and by `Likeness.facts`.
        self.by_whole: dict[str, list[PastCall]] = defaultdict(list)
        self.by_facts: dict[str, list[PastCall]] = defaultdict(list)
        self.holds: list[PastCall] = []

    def refresh(self) -> None:
        select = f"SELECT {_COLUMNS} FROM calls"
        newest = self._newest
        is_there = "SELECT 1 FROM calls WHERE rowid = ? AND started = ?"
        if newest and self._store.rows(is_there, newest.row, newest.started):
            # The `+` makes SQLite seek by rowid, and not walk the whole run.
            query = f"{select} WHERE rowid > ? AND +run = ? ORDER BY rowid"
            calls = _read(self._store, query, newest.row, self._run)
        else:
            # Nothing was read yet, or the run has been deleted since.
            self._clear()
            calls = _read(self._store, f"{select} WHERE run = ? ORDER BY rowid", self._run)
        for call in calls:
            self._add(call)

    def _add(self, call: PastCall) -> None:
        self._newest = call
        before = self.at.get(call.seq)
        self.at[call.seq] = call
        if before and before.key:
            self.displaced[before.key] = before
        if call.key:
            self.displaced.pop(call.key, None)
        if call.is_hold:
            self.holds.append(call)
        if call.key or call.is_hold:
            self.by_whole[call.likeness.whole].append(call)
            self.by_facts[call.likeness.facts].append(call)
