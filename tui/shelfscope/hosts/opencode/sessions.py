"""OpenCode's database of sessions, which is read while it is in use and never written."""

import contextlib
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from shelfscope.base.findings import Severity, Unreadable
from shelfscope.base.jsontext import Record, amount, dig, record_of, text_of
from shelfscope.prompts.response import Tokens
from shelfscope.runs.draft import Draft, InMemory, RecordedResult, plain_words, size_of
from shelfscope.runs.jsonl import Reader
from shelfscope.runs.model import CallResult, EventKind, Turn
from shelfscope.runs.record_lines import parse
from shelfscope.runs.targets import CATALOG_TARGETS, TargetRules

_REFUSALS = ("The user rejected permission", "The user has specified a rule")
_SESSIONS = (
    "SELECT id, parent_id, directory, title, time_created,"
    " (SELECT max(time_updated) || ' ' || count(*) FROM part WHERE session_id = session.id),"
    " (SELECT max(time_updated) FROM message WHERE session_id = session.id) FROM session"
)
_FAULTS = {
    ("SQLITE_BUSY", "SQLITE_LOCKED"): (
        "another program has locked it",
        "Try again, or close that.",
    ),
    ("SQLITE_CORRUPT",): ("the database is damaged", "Restore it from a backup."),
    ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY"): (
        "it cannot be opened",
        "Check its permissions, its folder's, and the disk's free space.",
    ),
}


@contextlib.contextmanager
def opened(path: str) -> Iterator[sqlite3.Connection]:
    """Raises Unreadable."""
    try:
        with contextlib.closing(sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True)) as db:
            db.text_factory = lambda data: data.decode("utf-8", "replace")
            yield db
    except sqlite3.Error as error:
        for name, (cause, fix) in _FAULTS.items():
            if getattr(error, "sqlite_errorname", "").startswith(name):
                raise Unreadable("unreadable", f"{cause} ({error})", fix) from None
        raise Unreadable(
            "not-a-run",
            f"it is not an OpenCode session database ({error})",
            "Give the path of OpenCode's opencode.db.",
        ) from None


def last_used(path: str, folder: str) -> float:
    """When a session in `folder` was last updated, in Unix seconds, or 0."""
    with contextlib.suppress(Unreadable), opened(path) as db:
        query = "SELECT max(time_updated) FROM session WHERE directory = ?"
        return amount(db.execute(query, (folder,)).fetchone()[0]) / 1000
    return 0


class Sessions(Reader):
    """Rows are updated in place, so each session that has changed is read again in full."""

    source = "opencode"
    targets = CATALOG_TARGETS | TargetRules(
        {"skill": ["name"], "task": ["subagent_type"]}, folder_arguments=["workdir"]
    )
    is_edited_in_place = True

    def __init__(self) -> None:
        super().__init__()
        self._stamps: dict[str, object] = {}

    @staticmethod
    def recognises_start(start: bytes) -> bool:
        return start.startswith(b"SQLite format 3\0")

    def is_current(self, files: Sequence[str]) -> bool:
        return True

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        self.file, before, self.drafts, self.problems = path, self.drafts, {}, []
        with opened(path) as db:
            for row in db.execute(_SESSIONS).fetchall():
                session, parent, folder, title, created = row[:5]
                if not all(isinstance(v, str) for v in (session, parent or "", folder or "")):
                    message = f"the session {session!r} has an id or a folder that is not text"
                    fix = "Delete its row from the `session` table."
                    self.report(Severity.WARNING, "bad-line", f"{message}, and is skipped", fix)
                    continue
                if self._stamps.get(session) == row:
                    self.drafts[session] = before[session]
                    continue
                run = self.draft(session)
                run.started = amount(created) / 1000
                run.parent = parent
                run.workspace = folder
                self._read_session(db, run, amount(created))
                if not text_of(title).startswith("New session - "):
                    run.about = plain_words(text_of(title))
                self._stamps[session] = row
                progress(0)

    def _read_session(self, db: sqlite3.Connection, run: Draft, created: int) -> None:
        parts = defaultdict(list)
        for message, data in db.execute(
            "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id", (run.id,)
        ):
            parts[message].append(parse(str(data).encode()) or {})
        query = (
            "SELECT id, time_created, data FROM message WHERE session_id "
            "= ? ORDER BY time_created, id"
        )
        for number, (message_id, time_ms, data) in enumerate(db.execute(query, (run.id,)), 1):
            self.line = number
            # A fork holds copies of messages that are older than itself.
            if amount(time_ms) < created:
                continue
            message = parse(str(data).encode()) or {}
            is_reply = message.get("role") == "assistant"
            if is_reply:
                steps = [part for part in parts[message_id] if part.get("type") == "step-finish"]
                used = Tokens.total(_tokens(step.get("tokens")) for step in steps or [message])
                model = text_of(message.get("modelID"))
                reason = text_of(message.get("finish") or (steps and steps[-1].get("reason")))
                run.add_turn(Turn("", self.line, time_ms, model, used, stop_reason=reason))
            for part in parts[message_id]:
                self._read_part(run, part, is_reply, time_ms)
            if message.get("error"):
                run.add_text(
                    EventKind.ERROR,
                    self.line,
                    str(dig(message, "error", "data", "message") or dig(message, "error", "name")),
                )

    def _read_part(self, run: Draft, part: Record, is_reply: bool, time_ms: float) -> None:
        kind, text = part.get("type"), text_of(part.get("text"))
        if kind == "tool":
            self._read_call(run, part, record_of(part.get("state")))
        elif kind == "compaction":
            run.add_text(EventKind.COMPACTION, self.line, "auto" if part.get("auto") else "manual")
        elif kind == "reasoning":
            run.add_text(EventKind.REASONING, self.line, text)
        elif kind == "text" and is_reply:
            run.add_text(EventKind.ASSISTANT, self.line, text)
        elif kind == "text" and not part.get("synthetic"):
            folders = re.findall(r"(?m)^Base directory for this skill: (.*?)/?$", text)
            run.invoked += [(os.path.basename(folder), time_ms) for folder in folders]
            run.add_text(EventKind.USER, self.line, text)

    def _read_call(self, run: Draft, part: Record, state: Record) -> None:
        call_id, name, args = (
            text_of(part.get("callID")),
            text_of(part.get("tool")),
            state.get("input", {}),
        )
        value, result, fault = state.get("error") or state.get("output"), CallResult.OK, ""
        if name == "invalid":
            name, result = text_of(dig(args, "tool")), CallResult.FAILED
            fault = (
                "not-offered"
                if "unavailable tool" in str(dig(args, "error"))
                else "misfit-arguments"
            )
        elif text_of(state.get("error")).startswith(_REFUSALS):
            result = CallResult.REFUSED
        elif state.get("status") == "error" or dig(state, "metadata", "exit"):
            result = CallResult.FAILED
            if "called with invalid arguments" in text_of(state.get("error")):
                fault = "misfit-arguments"
        start, end = (amount(dig(state, "time", key)) or None for key in ("start", "end"))
        run.add_call(call_id, name, args, InMemory(args), self.line, start)
        if state.get("status") in ("completed", "error"):
            child = text_of(dig(state, "metadata", "sessionId"))
            run.add_result(
                call_id,
                RecordedResult(
                    InMemory(value), self.line, result, size_of(value), end, fault, child
                ),
            )


def _tokens(usage: object) -> Tokens:
    output = amount(dig(usage, "output")) + amount(dig(usage, "reasoning"))
    return Tokens(
        amount(dig(usage, "input")),
        output,
        amount(dig(usage, "cache", "read")),
        amount(dig(usage, "cache", "write")),
    )
