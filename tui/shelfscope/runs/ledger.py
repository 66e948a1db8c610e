"""A sprawling ledger, with its hash chain verified."""

import os
import re
from collections.abc import Sequence
from functools import partial

from blake3 import blake3

from shelfscope.core.jsontext import Record, records_of, text_of
from shelfscope.core.values import SkillPin
from shelfscope.runs.jsonl import Answered, Asked, Draft, Reader
from shelfscope.sources.files import SKILL_LIMIT, read_bytes
from shelfscope.sources.findings import Unreadable

SEGMENT = re.compile(r"ledger-(\d{20})\.jsonl")
_CITY = "00000000-0000-0000-0000-000000000000"
# A simulated city counts ticks from 0; a real one counts Unix milliseconds.
_REAL_TIMES = range(10**12, 10**13)


class Ledger(Reader):
    """All the segments of one ledger, in order."""

    source = "sprawling"
    needs_line_end = True

    def __init__(self, is_excerpt: bool = False) -> None:
        """An excerpt is a later segment on its own, whose first line is taken on trust."""
        super().__init__()
        self._prev: str | None = None if is_excerpt else "0" * 64
        self._seq = 0
        self._broken = False

    @staticmethod
    def recognises(record: Record) -> bool:
        return {"prev", "seq", "kind"} <= record.keys()

    def events(self, record: Record) -> Sequence[Asked | Answered]:
        data = record.get("data")
        if not isinstance(data, dict):
            return ()
        if record.get("kind") == "tool_called":
            # The call is recorded as it was resolved, so one that is still `call` was refused.
            name = text_of(data.get("name"))
            return (Asked(text_of(data.get("id")), name, data.get("args", {}), name == "call"),)
        failed, took = data.get("error") is not None, data.get("took_us")
        took_ms = took / 1000 if type(took) is int and 0 <= took < 2**63 else None
        value = data["error"] if failed else data.get("result")
        return (Answered(text_of(data.get("tool_use_id")), value, failed, took_ms),)

    def take(self, record: Record | None, line: bytes) -> None:
        if not self._broken:
            if record is None or record.get("prev") != self._prev or record.get("seq") != self._seq:
                self._check_link(record, line)
            self._prev, self._seq = blake3(line[:-1]).hexdigest(), self._seq + 1
        if record is None:
            self.bad_line(line)
            return
        kind, run_id = record.get("kind"), record.get("run")
        if run_id == _CITY or not isinstance(run_id, str) or record.get("v") not in (1, 2):
            self.passed_over[str(kind) if run_id == _CITY else "(unknown version)"] += 1
            return
        run = self.drafts.get(run_id) or self._start(run_id, record)
        if kind == "tool_called" or kind == "tool_result":
            time = record.get("t")
            self.add_events(
                run, record, time if type(time) is int and time in _REAL_TIMES else None
            )

        elif kind in ("run_started", "prompt_assembled") and isinstance(record.get("data"), dict):
            self._describe(run, record["data"])
        elif kind != "run_frozen":
            self.passed_over[str(kind)] += 1

    def _check_link(self, record: Record | None, line: bytes) -> None:
        if record and self._prev is None and type(record.get("seq")) is int:
            self._seq = record["seq"]
            return
        if record is None:
            why = "the line is not a JSON object"
        elif record.get("prev") != self._prev:
            why = "its `prev` is not the hash of the line before it"
        else:
            why = f"its `seq` is not {self._seq}"
        fix = "This line or the one before was changed, or lines are missing. Restore them."
        if line.endswith(b"\r\n"):
            fix = "The file has CRLF line ends, which change its hashes: restore it with LF."
        self._broken = True
        self.report("broken-chain", f"the hash chain breaks at line {self.line}: {why}", fix)

    def _start(self, run_id: str, record: Record) -> Draft:
        run = self.run(run_id)
        if type(time := record.get("t")) is int and time in _REAL_TIMES:
            run.started = time / 1000
        return run

    def _describe(self, run: Draft, data: Record) -> None:
        run.about = text_of(data.get("task")) or run.about
        if isinstance(policy := data.get("policy"), dict):
            run.mode = text_of(policy.get("mode")) or None
        if skills := records_of(data.get("skills")):
            run.pins = tuple(
                SkillPin(text_of(s.get("name")), text_of(s.get("hash"))) for s in skills
            )
        for segment in records_of(data.get("segments")):
            if segment.get("slot") == "resident":
                run.resident = partial(_from_cas, self.file, text_of(segment.get("hash")))


def _from_cas(ledger_file: str, digest: str) -> str | None:
    """The city's stored copy of a segment, if it is there and has the right hash."""
    if not re.fullmatch("[0-9a-f]{64}", digest):
        return None
    city = os.path.dirname(os.path.dirname(ledger_file))
    try:
        data = read_bytes(os.path.join(city, "cas", "b3", digest[:2], digest), SKILL_LIMIT)
    except Unreadable:
        return None
    return data.decode(errors="replace") if blake3(data).hexdigest() == digest else None
