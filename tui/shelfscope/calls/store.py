"""Stores shelfscope's own runs in SQLite. The store is also the seen set that `claim` uses."""

import contextlib
import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from uuid import UUID

from blake3 import blake3

from shelfscope.base.errors import AxError
from shelfscope.calls import database
from shelfscope.calls.attempt import NO_ANSWER, Attempt, Outcome, outcome_unknown
from shelfscope.catalog.keys import Duplicate, IdemKey
from shelfscope.catalog.values import ToolCall


class Prompt(NamedTuple):
    """The prompt of a run. `tool_defs` and `pins` are JSON. `digest` is used to detect changes."""

    mode: str
    resident: str
    tool_defs: str
    pins: str
    digest: str


class Claim(NamedTuple):
    """One claimed key."""

    seq: int
    key: str
    tool: str
    outcome: Outcome


class StoredResult(NamedTuple):
    """How a claimed call ended. It is `unknown`, with no error, until it has."""

    outcome: Outcome
    error: AxError | None
    answer: Any


def _position(seq: int) -> str:
    return f"{seq:020d}"


def _action_hash(action: bytes) -> str:
    return blake3(action).hexdigest(16)


def _inode(path: str) -> int | None:
    return os.stat(path).st_ino if os.path.exists(path) else None


def _dump(value: object) -> str | None:
    return None if value is None else json.dumps(value)


class Store:
    """Opens its file on first use, and creates it on the first write. Failures raise AxError."""

    def __init__(self, path: str | None = None) -> None:
        self.path = path or database.store_path()
        self._db: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
            self._db = None

    @contextlib.contextmanager
    def _opened(self, create: bool) -> Iterator[sqlite3.Connection | None]:
        with self._lock:
            try:
                if self._db and self._inode != _inode(self.path):
                    # Claims in a deleted or replaced file would not stop a duplicate.
                    self.close()
                if self._db is None:
                    self._db, self._inode = database.connect(self.path, create), _inode(self.path)
                yield self._db
            except (sqlite3.Error, OSError) as error:
                raise database.explain(self.path, error) from None

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that excludes every other writer. One inside another is part of it."""
        with self._opened(create=True) as db:
            assert db
            if db.in_transaction:
                yield db
                return
            with db:
                db.execute("BEGIN IMMEDIATE")
                yield db

    def rows(self, query: str, *values: object) -> list[Any]:
        """Run a query. Returns no rows if the file does not exist yet."""
        with self._opened(create=False) as db:
            return db.execute(query, values).fetchall() if db else []

    def take_position(
        self, run: UUID, seq: int | None, origin: str, workspace: str, prompt: Prompt
    ) -> int:
        """Reserve `seq`, or by default the run's next position. Creates the run if it is new."""
        with self.writing() as db:
            following = self.next_position(run)
            seq = following if seq is None else seq
            db.execute(
                "INSERT INTO runs VALUES (?,?,?,?,?)"
                " ON CONFLICT (id) DO UPDATE SET next_seq = excluded.next_seq",
                (str(run), time.time(), origin, workspace, _position(max(following, seq + 1))),
            )
            last = "SELECT digest FROM prompts WHERE run = ? ORDER BY rowid DESC LIMIT 1"
            if db.execute(last, (str(run),)).fetchone() != (prompt.digest,):
                pins = database.pins_digest(prompt.pins)
                db.execute("INSERT OR IGNORE INTO pins VALUES (?,?)", (pins, prompt.pins))
                values = (str(run), _position(seq), *prompt._replace(pins=pins))
                db.execute("INSERT INTO prompts VALUES (?,?,?,?,?,?,?)", values)
            return seq

    def record(self, attempt: Attempt) -> None:
        """Store a refusal, or a claim with no answer yet. Raises Duplicate for a claimed key."""
        call = attempt.call
        row = (
            str(attempt.run),
            _position(attempt.seq or 0),
            json.dumps(call.id),
            json.dumps(call.name),
            attempt.action and _action_hash(attempt.action),
            attempt.key and str(attempt.key),
            attempt.outcome,
            time.time(),
            json.dumps(call.args),
            _dump(attempt.error and attempt.error.to_json()),
            attempt.asked.name == "call" != call.name,
        )
        with self.writing() as db:
            if attempt.key and attempt.key in self:
                raise Duplicate(attempt.key)
            db.execute("INSERT INTO calls VALUES (?,?,?,?,?,?,?,?,NULL,?,?,NULL,?)", row)

    def settle(self, attempt: Attempt) -> None:
        """Store the result of a claimed call."""
        error = _dump(attempt.error and attempt.error.to_json())
        with self.writing() as db:
            db.execute(
                "UPDATE calls SET outcome = ?, took_ms = ?, error = ?, answer = ? WHERE key = ?",
                (attempt.outcome, attempt.took_ms, error, _dump(attempt.answer), str(attempt.key)),
            )

    def __contains__(self, key: object) -> bool:
        return bool(self.rows("SELECT 1 FROM calls WHERE key = ?", str(key)))

    def seen(self, attempt: Attempt) -> "Claims":
        return Claims(self, attempt)

    def first_result(self, attempt: Attempt) -> Attempt:
        """`attempt` with the stored result of the first call that claimed its key."""
        query = (
            "SELECT outcome, took_ms + 0, CAST(error AS BLOB), CAST(answer AS BLOB)"
            " FROM calls WHERE key = ?"
        )
        rows = self.rows(query, str(attempt.key))
        outcome, took_ms, error, answer = rows[0] if rows else ("unknown", None, None, None)
        attempt = replace(
            attempt, outcome=Outcome.UNKNOWN if outcome == Outcome.UNKNOWN else Outcome.DUPLICATE
        )
        return self._with_result(replace(attempt, took_ms=took_ms), error, answer)

    def result_of(self, key: str | None) -> StoredResult:
        """The stored result of the call that claimed `key`."""
        query = "SELECT run, outcome, error, answer FROM calls WHERE key = ?"
        for run, outcome, error, answer in self.rows(query, key):
            with self.reporting_damage_in(run):
                failure = AxError(**json.loads(error)) if error else None
                return StoredResult(Outcome(outcome), failure, self.load(answer, run))
        return StoredResult(Outcome.UNKNOWN, None, None)

    def bring_forward(self, attempt: Attempt) -> None:
        """Make a duplicate's row the newest at its position, which is what the model saw last."""
        with self.writing() as db:
            db.execute(
                "UPDATE calls SET rowid = (SELECT max(rowid) + 1 FROM calls) WHERE key = ?"
                " AND rowid < (SELECT max(rowid) FROM calls WHERE run = ? AND seq = ?)",
                (str(attempt.key), str(attempt.run), _position(attempt.seq or 0)),
            )

    def compared_with_earlier(self, attempt: Attempt) -> Attempt:
        """`attempt` with `repeats` and `diverges` set from the run's earlier calls."""
        run, seq = str(attempt.run), _position(attempt.seq or 0)
        action = _action_hash(attempt.action or b"")
        for repeats, diverges in self.rows(
            "SELECT (SELECT min(+seq) FROM calls INDEXED BY calls_by_action"
            "   WHERE run = ? AND action_hash = ? AND seq < ? AND key NOT NULL),"
            " EXISTS (SELECT 1 FROM calls WHERE run = ? AND seq = ? AND action_hash != ?"
            "   AND key NOT NULL)",
            *(run, action, seq, run, seq, action),
        ):
            with self.reporting_damage_in(run):
                earlier = None if repeats is None else int(repeats)
            attempt = replace(attempt, repeats=earlier, diverges=bool(diverges))
        return attempt

    def claims(self, run: UUID) -> list[Claim]:
        """The run's claimed keys, in order of position."""
        query = (
            "SELECT seq, key, name, outcome FROM calls WHERE run = ? AND key NOT NULL ORDER BY seq"
        )
        with self.reporting_damage_in(run):
            return [
                Claim(int(seq), key, json.loads(name), Outcome(outcome))
                for seq, key, name, outcome in self.rows(query, str(run))
            ]

    def attempts(self, run: UUID) -> list[Attempt]:
        """The run's calls as they were made, for a console that resumes it."""
        with self.reporting_damage_in(run):
            return self._attempts(run)

    def _attempts(self, run: UUID) -> list[Attempt]:
        found = []
        for (
            seq,
            call_id,
            name,
            args,
            key,
            outcome,
            took_ms,
            error,
            answer,
            through_call,
        ) in self.rows(
            # Version 1 has no `through_call`. A tool missing from `tool_defs` went through `call`.
            "SELECT seq, id, name, args, key, outcome, took_ms + 0, error, "
            "answer, coalesce(through_call,"
            " (SELECT NOT instr(tool_defs, '{\"name\":' || calls.name "
            "|| ',\"description\"') FROM prompts"
            "  WHERE run = calls.run AND seq <= calls.seq ORDER BY rowid DESC))"
            " FROM calls WHERE run = ? ORDER BY rowid",
            str(run),
        ):
            asked = call = ToolCall(*(self.load(text, run) for text in (call_id, name, args)))
            if through_call and call.name:
                asked = ToolCall(call.id, "call", {"name": call.name, "args": call.args})
            attempt = Attempt(run, int(seq), asked, Outcome(outcome), took_ms=took_ms)
            if key:
                attempt = replace(
                    attempt, resolved=call, action=call.action(), key=IdemKey.parse(key)
                )
            found.append(self._with_result(attempt, error, answer))
        return found

    @contextlib.contextmanager
    def reporting_damage_in(self, run: object) -> Iterator[None]:
        """Report a bad value in a run as a damaged store. SQLite does not enforce column types."""
        try:
            yield
        except (ValueError, TypeError, LookupError, OverflowError):
            recovery = f"To remove that run, use `shelfscope runs --delete {run}`."
            raise database.store_error(
                self.path, f"is damaged in the run {run}", recovery
            ) from None

    def load(self, text: str | bytes | None, run: object) -> Any:
        """Parse a JSON column that belongs to `run`."""
        with self.reporting_damage_in(run):
            return text and json.loads(text)

    def _with_result(self, attempt: Attempt, error: str | None, answer: str | None) -> Attempt:
        if error is None and attempt.outcome is Outcome.UNKNOWN:
            return replace(attempt, error=outcome_unknown(attempt.call.name, NO_ANSWER))
        with self.reporting_damage_in(attempt.run):
            refusal = AxError(**json.loads(error)) if error else None
        return replace(attempt, error=refusal, answer=self.load(answer, attempt.run))

    def next_position(self, run: UUID) -> int:
        rows = self.rows("SELECT next_seq FROM runs WHERE id = ?", str(run))
        with self.reporting_damage_in(run):
            return int(rows[0][0]) if rows else 0

    def holds(self, run: str) -> bool:
        return bool(self.rows("SELECT 1 FROM runs WHERE id = ?", run))

    def delete(self, run: str) -> None:
        with self.writing() as db:
            for table, column in (("calls", "run"), ("prompts", "run"), ("runs", "id")):
                db.execute(f"DELETE FROM {table} WHERE {column} = ?", (run,))
            db.execute("DELETE FROM pins WHERE digest NOT IN (SELECT pins FROM prompts)")

    def version(self) -> object:
        """A value that changes whenever any process writes to the store."""
        with self._opened(create=False) as db:
            return db and (
                self._inode,
                db.execute("PRAGMA data_version").fetchone(),
                db.total_changes,
            )


@dataclass(frozen=True)
class Claims:
    """The store as a seen set. Adding a key stores its call in the same transaction."""

    store: Store
    attempt: Attempt

    def __contains__(self, key: object) -> bool:
        return key in self.store

    def add(self, key: IdemKey) -> None:
        self.store.record(replace(self.attempt, key=key, outcome=Outcome.UNKNOWN))
