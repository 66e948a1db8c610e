"""A sprawling ledger, with its hash chain verified."""

import os
import re

from blake3 import blake3
from msgspec.structs import replace

from shelfscope.base.files import SKILL_LIMIT, read_bytes
from shelfscope.base.findings import Severity, Unreadable
from shelfscope.base.jsontext import Record, amount, dig, record_of, records_of, text_of
from shelfscope.catalog.entries import SkillPin
from shelfscope.prompts.request import Block, Request
from shelfscope.prompts.response import Tokens
from shelfscope.runs.draft import Draft, InMemory, RecordedResult, size_of
from shelfscope.runs.jsonl import Reader
from shelfscope.runs.model import CallResult, EventKind, RecordedRequest, Turn

SEGMENT = re.compile(r"ledger-(\d{20})\.jsonl")
_CITY_RUN_ID = "00000000-0000-0000-0000-000000000000"
# A simulated city counts ticks from 0; a real one counts Unix milliseconds.
_REAL_TIMES = range(10**12, 10**13)


class Ledger(Reader):
    """All the segments of one ledger, in order."""

    source = "sprawling"
    needs_line_end = True

    def __init__(self, is_excerpt: bool = False) -> None:
        """An excerpt is a later segment on its own, so its first line cannot be verified."""
        super().__init__()
        self._prev: str | None = None if is_excerpt else "0" * 64
        self._seq = 0
        self.is_verified = True
        # The digest of each segment by its slot, for every prompt that was assembled.
        self._prompts: list[dict[str, str]] = []
        # These three are keyed by a run's id.
        self._latest_prompt: dict[str, int] = {}
        self._resident_digests: dict[str, str] = {}
        self._pins: dict[str, tuple[SkillPin, ...]] = {}

    @staticmethod
    def recognises(record: Record) -> bool:
        return {"prev", "seq", "kind"} <= record.keys()

    def take(self, record: Record, line: bytes) -> None:
        if self.is_verified:
            if record.get("prev") != self._prev or record.get("seq") != self._seq:
                self._check_chain(record, line)
            self._prev, self._seq = blake3(line[:-1]).hexdigest(), self._seq + 1
        kind, run_id, data = record.get("kind"), record.get("run"), record.get("data")
        if run_id == _CITY_RUN_ID or not isinstance(run_id, str) or record.get("v") not in (1, 2):
            self.passed_over[str(kind) if run_id == _CITY_RUN_ID else "(unknown version)"] += 1
            return
        run = self.drafts.get(run_id) or self._start(run_id, record)
        time = record.get("t")
        time_ms = time if type(time) is int and time in _REAL_TIMES else None
        if type(data) is not dict:
            self.passed_over[str(kind)] += 1
        elif kind == "tool_called":
            self._read_call(run, data, time_ms)
        elif kind == "tool_result":
            self._read_result(run, data, time_ms)
        elif kind == "model_returned":
            usage = record_of(data.get("usage"))
            used = (
                Tokens(*[amount(usage.get(f"{key}_tokens")) for key in Tokens._fields])
                if usage
                else Tokens()
            )
            run.add_turn(Turn("", self.line, time_ms, "", used, self._latest_prompt.get(run_id)))
            if not run.summary_only:
                run.add_text(
                    EventKind.ASSISTANT, self.line, _reply_text(data), self.at("data", "message")
                )
        elif kind in ("run_started", "prompt_assembled"):
            self._read_set_up(run, data)
        elif kind not in ("run_frozen", "model_called"):
            self.passed_over[str(kind)] += 1

    def bad_line(self, line: bytes) -> None:
        if self.is_verified:
            self._check_chain(None, line)
        super().bad_line(line)

    def _read_call(self, run: Draft, data: Record, time_ms: float | None) -> None:
        name, at = (
            text_of(data.get("name")),
            self.at("data", "args") if "args" in data else InMemory({}),
        )
        run.add_call(text_of(data.get("id")), name, data.get("args"), at, self.line, time_ms)
        if name == "call":
            # The call is recorded as it was resolved, so one still named `call` was refused.
            run.calls[-1] = replace(run.calls[-1], is_unresolved=True)

    def _read_result(self, run: Draft, data: Record, time_ms: float | None) -> None:
        call_id, took = text_of(data.get("tool_use_id")), data.get("took_us")
        key, result = "result", CallResult.OK
        if data.get("error") is not None:
            key, result = "error", CallResult.FAILED
            if call_id in run.call_index and run.calls[run.call_index[call_id]].is_unresolved:
                result = CallResult.REFUSED
        value = data.get(key)
        length = 0 if run.summary_only else size_of(dig(value, "content") or value)
        took_ms = took / 1000 if amount(took) and took else None
        at = None if value is None else self.at("data", key)
        run.add_result(
            call_id, RecordedResult(at, self.line, result, length, time_ms, "", "", took_ms)
        )

    def request(self, number: int) -> RecordedRequest | None:
        """A ledger records only the system prompt, as the hashes of its segments."""
        digests = self._prompts[number]
        texts = {slot: _stored_segment(self.file, digest) for slot, digest in digests.items()}
        blocks = tuple(Block("system", text) for text in texts.values() if text)
        lost = [f"the segment {slot}" for slot, text in texts.items() if text is None]
        missing = ", ".join(["the tools", "the conversation", *lost])
        return RecordedRequest(Request(blocks), missing) if blocks else None

    def pins(self, run_id: str) -> tuple[SkillPin, ...]:
        return self._pins.get(run_id, ())

    def resident(self, run_id: str) -> str | None:
        return _stored_segment(self.file, self._resident_digests.get(run_id, ""))

    def _check_chain(self, record: Record | None, line: bytes) -> None:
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
            fix = "The file has CRLF line endings, which change its hashes. Convert them to LF."
        self.is_verified = False
        self.report(
            Severity.ERROR, "broken-chain", f"the hash chain breaks at line {self.line}: {why}", fix
        )

    def _start(self, run_id: str, record: Record) -> Draft:
        run = self.draft(run_id)
        if type(time := record.get("t")) is int and time in _REAL_TIMES:
            run.started = time / 1000
        return run

    def _read_set_up(self, run: Draft, data: Record) -> None:
        run.add_text(EventKind.USER, self.line, text_of(data.get("task")))
        if text_of(dig(data, "policy", "mode")):
            run.mode = data["policy"]["mode"]
        pins = tuple(
            SkillPin(text_of(s.get("name")), text_of(s.get("hash")))
            for s in records_of(data.get("skills"))
        )
        if pins:
            self._pins[run.id] = pins
        segments = {
            text_of(s.get("slot")): text_of(s.get("hash")) for s in records_of(data.get("segments"))
        }
        if segments:
            self._latest_prompt[run.id] = len(self._prompts)
            self._prompts.append(segments)
        if "resident" in segments:
            self._resident_digests[run.id] = segments["resident"]


def _stored_segment(ledger_file: str, digest: str) -> str | None:
    """The city's stored copy of a segment, if it is there and has the right hash."""
    if not re.fullmatch("[0-9a-f]{64}", digest):
        return None
    city = os.path.dirname(os.path.dirname(ledger_file))
    try:
        data = read_bytes(os.path.join(city, "cas", "b3", digest[:2], digest), SKILL_LIMIT)
    except Unreadable:
        return None
    return data.decode(errors="replace") if blake3(data).hexdigest() == digest else None


def _reply_text(data: Record) -> str:
    content = dig(data, "message", "content")
    if type(content) is str:
        return content
    return "\n".join(text_of(block.get("text")) for block in records_of(content))
