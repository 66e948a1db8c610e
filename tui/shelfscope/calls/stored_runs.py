"""The store's runs, as the same Run values that recorded files give."""

import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from shelfscope.calls.attempt import Outcome
from shelfscope.calls.store import Store
from shelfscope.catalog.entries import SkillPin
from shelfscope.prompts.wire import parse_request
from shelfscope.runs.draft import Draft, parsed_arguments
from shelfscope.runs.model import STORE, CallResult, RecordedRequest, Run, RunContents, Turn

_RESULTS = {Outcome.REFUSED: CallResult.REFUSED, Outcome.UNKNOWN: CallResult.UNANSWERED}


class _CallRow(NamedTuple):
    rowid: int
    run: str
    seq: str
    id: str
    name: str
    outcome: Outcome
    started: float
    took_ms: float | None
    has_error: bool
    size: int
    args: str


_CALL_ROWS = (
    "SELECT rowid, run, seq, id, name, outcome, started, took_ms + 0, error NOT NULL,"
    " coalesce(length(answer), 0), substr(args, 1, 2000) FROM calls ORDER BY seq, rowid"
)


def _checked_time(seconds: float) -> float:
    """Raises if `seconds` is outside the range of dates."""
    return datetime.fromtimestamp(seconds, UTC).timestamp()


def _checked_text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value


def _add_call(draft: Draft, row: _CallRow) -> None:
    """Add a call, and a turn whose request is named by the call's row."""
    time_ms = _checked_time(row.started) * 1000
    call_id, name = (str(json.loads(text)) for text in (row.id, row.name))
    args = parsed_arguments(_checked_text(row.args))
    draft.add_turn(Turn("", len(draft.calls) + 1, time_ms, request=row.rowid))
    draft.add_call(call_id, name, args, (row.rowid, "args"), len(draft.turns), time_ms)
    draft.calls[-1] = replace(
        draft.calls[-1],
        seq=int(row.seq),
        result=_RESULTS.get(row.outcome, CallResult.FAILED if row.has_error else CallResult.OK),
        answered_at=(row.rowid, "coalesce(error, answer)"),
        took_ms=row.took_ms,
        size=row.size,
        is_unresolved=row.outcome == Outcome.REFUSED,
    )


class RunsInStore(RunContents):
    """A read-only view of the store, as runs."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def version(self) -> object:
        return self._store.version()

    def runs(self) -> list[Run]:
        """A stored run has no model, so each of its calls counts as a turn."""
        drafts = {}
        for run, started, origin, workspace, mode in self._store.rows(
            "SELECT id, started, origin, workspace, mode FROM runs JOIN prompts"
            " ON prompts.rowid = (SELECT min(rowid) FROM prompts WHERE run = id)"
        ):
            with self._store.reporting_damage_in(run):
                about = f"{origin} in {os.path.basename(_checked_text(workspace))}"
                drafts[run] = Draft(
                    run,
                    _checked_time(started),
                    self._store.path,
                    about=about,
                    mode=_checked_text(mode),
                    workspace=workspace,
                )
        for row in map(_CallRow._make, self._store.rows(_CALL_ROWS)):
            if row.run in drafts:
                with self._store.reporting_damage_in(row.run):
                    _add_call(drafts[row.run], row)
        return [draft.to_run(STORE, self) for draft in drafts.values()]

    def pins(self, run_id: str) -> tuple[SkillPin, ...]:
        query = (
            "SELECT pins.pins FROM prompts JOIN pins ON pins.digest = prompts.pins "
            "WHERE run = ? ORDER BY prompts.rowid LIMIT 1"
        )
        with self._store.reporting_damage_in(run_id):
            rows = self._store.rows(query, run_id)
            return tuple(SkillPin(*pin) for (pins,) in rows for pin in json.loads(pins))

    def request(self, number: int) -> RecordedRequest | None:
        """The prompt that was in force for the call in the row `number`."""
        calls = self._store.rows("SELECT run, seq FROM calls WHERE rowid = ?", number)
        if not calls:
            return None
        run_id, seq = calls[0]
        query = (
            "SELECT resident, tool_defs FROM prompts WHERE run = ? ORDER "
            "BY seq <= ? DESC, rowid DESC LIMIT 1"
        )
        resident, tools = self._store.rows(query, run_id, seq)[0]
        with self._store.reporting_damage_in(run_id):
            system = _checked_text(resident)
        body = {"system": system, "tools": self._store.load(tools, run_id)}
        return RecordedRequest(parse_request(body), "a conversation")

    def resident(self, run_id: str) -> str | None:
        rows = self._store.rows(
            "SELECT resident FROM prompts WHERE run = ? ORDER BY rowid LIMIT 1", run_id
        )
        with self._store.reporting_damage_in(run_id):
            return _checked_text(rows[0][0]) if rows else None

    def fetch(self, positions: Sequence[Any]) -> list[Any]:
        """A position is a rowid in `calls` and one of this module's column expressions."""
        values = []
        for position in positions:
            query = (
                position and f"SELECT CAST({position[1]} AS BLOB), run FROM calls WHERE rowid = ?"
            )
            rows = self._store.rows(query, position[0]) if position else []
            values.append(self._store.load(*rows[0]) if rows else None)
        return values
