"""What the readers of recorded runs share: following a file, and pairing calls with results."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any, BinaryIO, NamedTuple

from shelfscope.core.jsontext import MAX_DEPTH, pruned
from shelfscope.runs.model import Call, Detail, Run, reaches
from shelfscope.sources.files import MANIFEST_LIMIT, open_regular
from shelfscope.sources.findings import Finding, Severity, Unreadable

MOST_PROBLEMS = 20
LINE_LIMIT = MANIFEST_LIMIT
# Python can parse deeper than it can print. Arguments cut at this depth are still over the limit,
# even inside a `call`, so they get no key and never fit.
_KEPT_DEPTH = MAX_DEPTH + 2
_LF = ord("\n")
_DECODE = json.JSONDecoder().raw_decode
Record = dict[str, Any]


class Asked(NamedTuple):
    id: str
    name: str
    args: Any


class Answered(NamedTuple):
    id: str
    value: Any
    failed: bool = False
    took_ms: float | None = None


def parse(line: bytes) -> Record | None:
    """None if the line is not a JSON object."""
    text = line.decode("utf-8", "replace").strip("\ufeff \t\r\n")
    try:
        record, end = _DECODE(text)
    except (ValueError, RecursionError):
        return None
    return record if type(record) is dict and end == len(text) else None


def text_of(value: object) -> str:
    return value if isinstance(value, str) else ""


def record_of(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def records_of(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def moment(value: object) -> float | None:
    """An ISO 8601 time in Unix milliseconds."""
    try:
        parsed = datetime.fromisoformat(text_of(value))
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp() * 1000
    except (ValueError, OverflowError):
        return None


class Reader:
    """Streams its files once and then from where it stopped. A call keeps only its offsets."""

    source = ""
    # A ledger's line counts only once its LF is written; elsewhere a whole object is enough.
    needs_line_end = False

    def __init__(self) -> None:
        self.runs: dict[str, Run] = {}
        self.problems: list[Finding] = []
        self.passed_over: Counter[str] = Counter()
        self.file = ""
        self.line = 0
        self._offset = 0
        self._read: dict[str, tuple[int, int, bytes]] = {}
        self._waiting: dict[tuple[Run, str], Call] = {}
        self._early: dict[tuple[Run, str], tuple[Answered, Any, float | None]] = {}

    def events(self, record: Record) -> Sequence[Asked | Answered]:
        """The calls and results that one line holds. It must depend on that line alone."""
        raise NotImplementedError

    def take(self, record: Record | None, line: bytes) -> None:
        raise NotImplementedError

    def is_current(self, files: Sequence[str]) -> bool:
        """False if a file that was read has since been removed, cut short or rewritten."""
        for path, (offset, _, tail) in self._read.items():
            try:
                with open_regular(path) as file:
                    file.seek(offset - len(tail))
                    if path not in files or file.read(len(tail)) != tail:
                        return False
            except (Unreadable, OSError):
                return False
        return True

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        """Read what is new in one file. `progress` gets each further count of bytes."""
        self.file = path
        self._offset, self.line, tail = self._read.get(path, (0, 0, b""))
        told = self._offset
        try:
            with open_regular(path) as file:
                file.seek(self._offset)
                while line := file.readline(LINE_LIMIT):
                    record = parse(line)
                    # The pieces of an overlong line are bad lines, and what follows is still read.
                    is_torn = line[-1] != _LF and len(line) < LINE_LIMIT
                    if is_torn and (record is None or self.needs_line_end):
                        break
                    # The LF of a line that was taken without it is not a line of its own.
                    self.line += not tail or tail[-1] == _LF
                    self.take(record, line)
                    self._offset += len(line)
                    tail = line
                    if self._offset - told > 1 << 20:
                        progress(self._offset - told)
                        told = self._offset
        except Unreadable as error:
            self.problems.append(error.at(path))
        except OSError as error:
            self.report("unreadable", f"it cannot be read: {error.strerror}", "Check the disk.")
        progress(self._offset - told)
        self._read[path] = self._offset, self.line, tail[-256:]

    def report(self, code: str, message: str, fix: str) -> None:
        if len(self.problems) < MOST_PROBLEMS or code == "broken-chain":
            severity: Severity = Severity.WARNING if code == "bad-line" else Severity.ERROR
            self.problems.append(Finding(severity, code, self.file, self.line, message, fix))

    def bad_line(self, line: bytes) -> None:
        if line.strip():
            self.passed_over["(bad line)"] += 1
            self.report(
                "bad-line", "the line is not a JSON object, and is skipped", "Mend or remove it."
            )

    def run(self, run_id: str) -> Run:
        if run_id not in self.runs:
            self.runs[run_id] = Run(
                run_id,
                self.source,
                self.file,
                self.details,
                os.path.getmtime(self.file),
                problems=self.problems,
                passed_over=self.passed_over,
            )
        return self.runs[run_id]

    def add_events(self, run: Run, record: Record, time_ms: float | None) -> None:
        for index, event in enumerate(self.events(record)):
            spot, pair = (self.file, self._offset, index), (run, event.id)
            if isinstance(event, Asked):
                call = Call(
                    len(run.calls), event.id, event.name, reaches(event.name, event.args), spot
                )
                call.time_ms = time_ms
                run.calls.append(call)
                if pair in self._early:
                    _answer(call, *self._early.pop(pair))
                else:
                    self._waiting[pair] = call
            elif pair in self._waiting:
                _answer(self._waiting.pop(pair), event, spot, time_ms)
            else:
                self._early[pair] = event._replace(value=None), spot, time_ms

    def details(self, calls: Sequence[Call]) -> list[Detail]:
        with ExitStack() as stack:
            files: dict[str, BinaryIO] = {}

            def value(spot: tuple[str, int, int] | None) -> Any:
                if spot is None:
                    return None
                path, offset, index = spot
                try:
                    if path not in files:
                        files[path] = stack.enter_context(open_regular(path))
                    files[path].seek(offset)
                    event = self.events(parse(files[path].readline(LINE_LIMIT)) or {})[index]
                except (Unreadable, OSError, IndexError):
                    return "(the file has changed since it was read)"
                return pruned(event.args if isinstance(event, Asked) else event.value, _KEPT_DEPTH)

            return [
                Detail(
                    value(call.asked_at),
                    **{"error" if call.failed else "answer": value(call.answered_at)},
                )
                for call in calls
            ]


def _answer(call: Call, event: Answered, spot: object, time_ms: float | None) -> None:
    call.answered_at, call.answered, call.failed, call.took_ms = (
        spot,
        True,
        event.failed,
        event.took_ms,
    )
    if call.took_ms is None and time_ms is not None and call.time_ms is not None:
        # Clocks go backwards in real transcripts.
        call.took_ms = round(time_ms - call.time_ms, 3) if time_ms >= call.time_ms else None
