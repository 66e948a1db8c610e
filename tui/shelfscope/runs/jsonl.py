"""What the readers of recorded runs share: following a file, and pairing calls with results."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, BinaryIO, NamedTuple

from shelfscope.core.jsontext import MAX_DEPTH, Record, pruned, text_of
from shelfscope.core.values import SkillPin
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


class Asked(NamedTuple):
    """A call, as one line holds it."""

    id: str
    name: str
    args: Any

    refused: bool = False


class Answered(NamedTuple):
    """A result, as one line holds it."""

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


def moment(value: object) -> float | None:
    """An ISO 8601 time in Unix milliseconds."""
    try:
        parsed = datetime.fromisoformat(text_of(value))
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp() * 1000
    except (ValueError, OverflowError):
        return None


@dataclass(eq=False)
class Draft:
    """A run while it is being read. Only its reader holds it."""

    id: str
    file: str
    started: float
    about: str = ""
    mode: str | None = None
    calls: list[Call] = field(default_factory=list)
    pins: tuple[SkillPin, ...] = ()
    resident: Callable[[], str | None] = lambda: None


class Reader:
    """Streams its files once and then from where it stopped. A call keeps only its offsets."""

    source = ""
    # A ledger's line counts only once its LF is written; elsewhere a whole object is enough.
    needs_line_end = False

    def __init__(self) -> None:
        self.drafts: dict[str, Draft] = {}
        self.problems: list[Finding] = []
        self.passed_over: Counter[str] = Counter()
        self.file = ""
        self.line = 0
        self._offset = 0
        self._read: dict[str, tuple[int, int, bytes]] = {}
        self._waiting: dict[tuple[Draft, str], Call] = {}
        self._early: dict[tuple[Draft, str], tuple[Answered, Any, float | None]] = {}

    @staticmethod
    def recognises(record: Record) -> bool:
        """Whether a file that holds this line is in the reader's format."""
        raise NotImplementedError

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

    def run(self, run_id: str) -> Draft:
        if run_id not in self.drafts:
            self.drafts[run_id] = Draft(run_id, self.file, os.path.getmtime(self.file))
        return self.drafts[run_id]

    def runs(self) -> list[Run]:
        """The runs as far as they have been read. Reading on does not change them."""
        problems, passed_over = tuple(self.problems), tuple(self.passed_over.items())
        return [
            Run(
                **{**vars(draft), "calls": tuple(draft.calls)},
                source=self.source,
                details=self.details,
                problems=problems,
                passed_over=passed_over,
            )
            for draft in self.drafts.values()
        ]

    def add_events(self, run: Draft, record: Record, time_ms: float | None) -> None:
        for index, event in enumerate(self.events(record)):
            spot, pair = (self.file, self._offset, index), (run, event.id)
            if isinstance(event, Asked):
                reached = reaches(event.name, event.args)
                call = Call(
                    len(run.calls), event.id, event.name, reached, spot, time_ms, event.refused
                )
                if pair in self._early:
                    call = _answered(call, *self._early.pop(pair))
                else:
                    self._waiting[pair] = call
                run.calls.append(call)
            elif pair in self._waiting:
                call = self._waiting.pop(pair)
                run.calls[call.seq] = _answered(call, event, spot, time_ms)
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

            def detail(call: Call) -> Detail:
                if call.failed:
                    return Detail(value(call.asked_at), error=value(call.answered_at))
                return Detail(value(call.asked_at), value(call.answered_at))

            return [detail(call) for call in calls]


def _answered(call: Call, event: Answered, spot: object, time_ms: float | None) -> Call:
    took_ms = event.took_ms
    # Clocks go backwards in real transcripts.
    if took_ms is None and time_ms and call.time_ms and time_ms >= call.time_ms:
        took_ms = round(time_ms - call.time_ms, 3)
    return call._replace(answered_at=spot, answered=True, failed=event.failed, took_ms=took_ms)


class OneRunReader(Reader):
    """For a format in which each file is one run."""

    def __init__(self) -> None:
        super().__init__()
        self._named = self._timed = False

    def describe(self, run: Draft, record: Record) -> bool:
        """Take what the line says about the run. False if it is of a type that is not read."""
        raise NotImplementedError

    def take(self, record: Record | None, line: bytes) -> None:
        if record is None:
            self.bad_line(line)
            return
        run = self.run(os.path.splitext(os.path.basename(self.file))[0])
        time_ms = moment(record.get("timestamp"))
        if time_ms and 0 < time_ms < 10**13 and not self._timed:
            run.started, self._timed = time_ms / 1000, True
        if not self.describe(run, record):
            self.passed_over[str(record.get("type"))] += 1
        self.add_events(run, record, time_ms)
