"""The store's runs, in the shape that recorded runs have."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

from shelfscope.calls.attempt import Outcome
from shelfscope.calls.store import Store
from shelfscope.core.entries import SkillPin
from shelfscope.prompts.request import parse_request
from shelfscope.runs.draft import Draft, parsed_arguments
from shelfscope.runs.model import STORE, CallResult, Recorded, Run, Turn

_RESULTS = {Outcome.REFUSED: CallResult.REFUSED, Outcome.UNKNOWN: CallResult.UNANSWERED}


class RunsInStore:
    """What an Archive needs of the store. It only reads."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def version(self) -> object:
        return self._store.version()

    def runs(self) -> list[Run]:
        """A stored run has no model, so each of its calls stands as a turn."""
        drafts = {}
        for run, started, origin, workspace, mode in self._store.rows(
            "SELECT id, started, origin, workspace, mode FROM runs JOIN prompts"
            " ON prompts.rowid = (SELECT min(rowid) FROM prompts WHERE run = id)"
        ):
            about = f"{origin} in {os.path.basename(workspace)}"
            drafts[run] = Draft(
                run, started, {"about": about, "mode": mode, "workspace": workspace}
            )
        for (
            row,
            run,
            seq,
            call_id,
            name,
            outcome,
            started,
            took_ms,
            failed,
            length,
            args,
        ) in self._store.rows(
            "SELECT rowid, run, seq, id, name, outcome, started, took_ms, error NOT NULL,"
            " coalesce(length(answer), 0), substr(args, 1, 2000) FROM calls ORDER BY seq, rowid"
        ):
            if run in drafts:
                draft, (call_id, name) = (
                    drafts[run],
                    (self._store.load(t, run) for t in (call_id, name)),
                )
                draft.turn(Turn("", len(draft.calls) + 1, started * 1000, request=(run, seq)))
                draft.ask(
                    call_id,
                    name,
                    parsed_arguments(args),
                    (row, "args"),
                    len(draft.turns),
                    started * 1000,
                )
                result = _RESULTS.get(outcome, CallResult.FAILED if failed else CallResult.OK)
                draft.calls[-1] = draft.calls[-1]._replace(
                    seq=int(seq),
                    result=result,
                    answered_at=(row, "coalesce(error, answer)"),
                    took_ms=took_ms,
                    size=length,
                    is_unresolved=outcome == Outcome.REFUSED,
                )
        common: dict[str, Any] = {
            "source": STORE,
            "file": self._store.path,
            "fetch": self._fetch,
            "requests": self._requests,
        }
        return [
            draft.finished(
                **common, pins=partial(self._pins, run), resident=partial(self._resident, run)
            )
            for run, draft in drafts.items()
        ]

    def _pins(self, run: str) -> tuple[SkillPin, ...]:
        query = (
            "SELECT pins.pins FROM prompts JOIN pins ON pins.digest = prompts.pins "
            "WHERE run = ? ORDER BY prompts.rowid LIMIT 1"
        )
        return tuple(
            SkillPin(*pin)
            for (pins,) in self._store.rows(query, run)
            for pin in self._store.load(pins, run)
        )

    def _requests(self, turns: Sequence[Turn]) -> list[Recorded | None]:
        query = (
            "SELECT resident, tool_defs FROM prompts WHERE run = ? ORDER "
            "BY seq <= ? DESC, rowid DESC LIMIT 1"
        )
        found: list[Recorded | None] = []
        for turn in turns:
            resident, tools = self._store.rows(query, *turn.request)[0]
            body = {"system": resident, "tools": self._store.load(tools, turn.request[0])}
            found.append(Recorded(parse_request(body), "a conversation"))
        return found

    def _resident(self, run: str) -> str | None:
        rows = self._store.rows(
            "SELECT resident FROM prompts WHERE run = ? ORDER BY rowid LIMIT 1", run
        )
        return str(rows[0][0]) if rows else None

    def _fetch(self, places: Sequence[Any]) -> list[Any]:
        """A place is a row of `calls`, and one of this module's own expressions for its column."""
        values = []
        for place in places:
            rows = (
                self._store.rows(f"SELECT {place[1]}, run FROM calls WHERE rowid = ?", place[0])
                if place
                else []
            )
            values.append(self._store.load(*rows[0]) if rows else None)
        return values
