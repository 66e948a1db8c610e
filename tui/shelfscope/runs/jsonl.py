"""Base classes for readers of runs: following a file, and fetching values from it later."""

import contextlib
import io
import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, cast

import msgspec

from shelfscope.base.files import MANIFEST_LIMIT, MIB
from shelfscope.base.findings import Finding, Severity, Unreadable
from shelfscope.base.jsontext import MAX_DEPTH, Record, pruned
from shelfscope.runs.coercion import coerce
from shelfscope.runs.draft import Draft, InMemory
from shelfscope.runs.model import Run, RunContents, moment
from shelfscope.runs.record_lines import (
    BUFFER_BYTES,
    DECODE_ERRORS,
    is_compressed,
    open_record,
    parse,
)
from shelfscope.runs.targets import CATALOG_TARGETS

_MAX_WARNINGS = 20
LINE_LIMIT = MANIFEST_LIMIT
# Python can parse JSON that is too deep to print, so fetched values are cut at this depth. Cut
# arguments still exceed MAX_DEPTH, even inside a `call`, so they get no key and never validate.
_KEPT_DEPTH = MAX_DEPTH + 2
_KEPT_LINES = 4
_LF = ord("\n")

_MOST_EXPANSION = 200
_EXPANDS = f"it expands to over {_MOST_EXPANSION} times its size"


def _most_bytes(path: str) -> float:
    """How far a compressed file is read. Real records expand 5 to 20 times."""
    if not is_compressed(path):
        return math.inf
    return LINE_LIMIT + _MOST_EXPANSION * os.path.getsize(path)


def _blank_lines(file: BinaryIO) -> bytes:
    """Reads the whole blank lines at the start of the file's buffer."""
    ahead = cast(io.BufferedReader, file).peek(BUFFER_BYTES)
    return file.read(ahead.rfind(b"\n", 0, len(ahead) - len(ahead.lstrip())) + 1)


class _Lines:
    """Reads values from the lines of files. It keeps the files open, and the last few lines."""

    def __init__(self) -> None:
        self._files: dict[str, BinaryIO] = {}
        self._records: dict[tuple[str, int], Record | None] = {}

    def value_at(self, path: str, offset: int, keys: Sequence[str | int]) -> Any:
        try:
            value: Any = self._record_at(path, offset)
            for key in keys:
                value = value[key]
        except (Unreadable, OSError, LookupError, TypeError):
            return "(the file has changed since it was read)"
        return value

    def _record_at(self, path: str, offset: int) -> Record | None:
        if (path, offset) not in self._records:
            if path not in self._files:
                self._files[path] = open_record(path)
            if len(self._records) >= _KEPT_LINES:
                del self._records[next(iter(self._records))]
            self._files[path].seek(offset)
            self._records[path, offset] = parse(self._files[path].readline(LINE_LIMIT))
        return self._records[path, offset]

    def close(self) -> None:
        for file in self._files.values():
            file.close()


class Reader(RunContents):
    """Streams files, and later resumes where it stopped. Of a large value it keeps the position.

    `copied` holds the ids of turns that belong to a run in another file. With `summary_only`, it
    may leave out whatever a Summary does not need.
    """

    source = ""
    targets = CATALOG_TARGETS
    # A msgspec Struct here makes decoding skip the keys that the reader does not use.
    line_type: type = dict
    # A ledger's line counts only once its LF is written; elsewhere a complete object is enough.
    needs_line_end = False
    is_edited_in_place = False
    # If the format is not one host's own, every host's rules for targets apply.
    is_from_any_agent = False

    def __init__(self) -> None:
        self.drafts: dict[str, Draft] = {}
        self.problems: list[Finding] = []
        self.passed_over: Counter[str] = Counter()
        self.copied: frozenset[str] = frozenset()
        self.summary_only = False
        self.is_verified = False
        self.is_damaged = False
        # Whether the last reading stopped at a line that is not complete.
        self.ends_mid_line = False
        self.file = ""
        self.line = 0
        self.offset = 0
        self._resume_points: dict[str, tuple[int, int, bytes]] = {}
        self._abandoned: set[str] = set()

    @staticmethod
    def recognises(record: Record) -> bool:
        """Whether a file with this line is in the reader's format."""
        return False

    @staticmethod
    def recognises_start(start: bytes) -> bool:
        """Whether a file that starts with these bytes is in the reader's format."""
        return False

    def is_about_models(self) -> bool:
        """False if the file turned out to hold only other traffic, which is no fault in it."""
        return True

    def take(self, record: Any, line: bytes) -> None:
        """Read one line. `record` is a dict, or an instance of `line_type`."""
        raise NotImplementedError

    def at(self, *path: str | int) -> tuple[object, ...]:
        """The position of a value in the current line, for `fetch`."""
        return self.file, self.offset, path

    def is_current(self, files: Sequence[str]) -> bool:
        """False if a file that was read has since been removed, truncated or rewritten."""
        for path, (offset, _, tail) in self._resume_points.items():
            try:
                with open_record(path) as file:
                    file.seek(offset - len(tail))
                    if path not in files or file.read(len(tail)) != tail:
                        return False
            except (Unreadable, OSError, EOFError):
                return False
        return bool(self._resume_points)

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        """Read what is new in one file. `progress` is called with each increase in bytes read."""
        if path in self._abandoned:
            return
        self.file = path
        self.ends_mid_line = False
        self.offset, self.line, tail = self._resume_points.get(path, (0, 0, b""))
        reported, at_line_start = self.offset, not tail or tail[-1] == _LF
        decode: Callable[[bytes], Any] = msgspec.json.Decoder(self.line_type).decode
        with open_record(path) as file:
            most_bytes = _most_bytes(path)
            file.seek(self.offset)
            while line := file.readline(LINE_LIMIT):
                if self.offset > most_bytes:
                    self._abandon(path, _EXPANDS, "Decompress it with `zstd -d`.")
                    break
                has_end = line[-1] == _LF
                try:
                    record = decode(line)
                except DECODE_ERRORS:
                    if at_line_start and has_end and line.isspace():
                        tail = line + _blank_lines(file)
                        self.line += tail.count(b"\n")
                        self.offset += len(tail)
                        continue
                    record = coerce(parse(line), self.line_type)
                is_partial = not has_end and len(line) < LINE_LIMIT
                if is_partial and (record is None or self.needs_line_end):
                    self.ends_mid_line = not line.isspace()
                    break
                # The rest of a line that was already read, such as its LF, is not a new line.
                if at_line_start:
                    self.line += 1
                elif len(line) >= LINE_LIMIT:
                    # Finding the end of so long a line could take minutes.
                    cause = f"the line is over {2 * LINE_LIMIT // MIB} MiB"
                    self._abandon(path, cause, "Remove the line.")
                    break
                if record is not None:
                    self.take(record, line)
                elif at_line_start:
                    self.bad_line(line)
                self.offset += len(line)
                tail, at_line_start = line, has_end
                if self.offset - reported > MIB:
                    progress(self.offset - reported)
                    reported = self.offset
        progress(self.offset - reported)
        self._resume_points[path] = self.offset, self.line, tail[-256:]

    def _abandon(self, path: str, cause: str, fix: str) -> None:
        self._abandoned.add(path)
        self.is_damaged = True
        message = f"{cause}, so the rest of the file is skipped"
        self.report(Severity.ERROR, "too-large", message, fix)

    def report(self, severity: Severity, code: str, message: str, fix: str) -> None:
        if len(self.problems) < _MAX_WARNINGS or severity is Severity.ERROR:
            self.problems.append(Finding(severity, code, self.file, self.line, message, fix))

    def skip(self, kind: str) -> None:
        """Count a line or a span that is not read."""
        self.passed_over[kind] += 1

    def bad_line(self, line: bytes) -> None:
        if len(line) >= LINE_LIMIT:
            message = f"the line is over the limit of {LINE_LIMIT // MIB} MiB, and is skipped"
            self.report(Severity.WARNING, "bad-line", message, "Shorten or remove it.")
        elif line.strip():
            self.report(
                Severity.WARNING,
                "bad-line",
                "the line is not a JSON object, and is skipped",
                "Fix or remove the line.",
            )
        else:
            return
        self.passed_over["(bad line)"] += 1
        self.is_damaged = True

    def draft(self, run_id: str) -> Draft:
        """The run with this id, which is started if it is new."""
        if run_id not in self.drafts:
            started = os.path.getmtime(self.file)
            self.drafts[run_id] = Draft(run_id, started, self.file, self.targets, self.summary_only)
        return self.drafts[run_id]

    def runs(self) -> list[Run]:
        """Every run, as far as it has been read."""
        return [
            draft.to_run(
                self.source,
                self,
                self.problems,
                tuple(self.passed_over.items()),
                verified=self.is_verified,
                is_partial=self.is_damaged,
            )
            for draft in self.drafts.values()
        ]

    def fetch(self, positions: Sequence[Any]) -> list[Any]:
        """The values at these positions. It changes no state, so any thread may call it."""
        values = []
        with contextlib.closing(_Lines()) as lines:
            for at in positions:
                if at is None or isinstance(at, InMemory):
                    values.append(at and at.value)
                else:
                    values.append(lines.value_at(*at))
        return [pruned(value, _KEPT_DEPTH) for value in values]


class OneRunReader(Reader):
    """For a format in which each file is one run."""

    def __init__(self) -> None:
        super().__init__()
        self.run: Draft | None = None
        self.has_start_time = False

    def read(self, run: Draft, record: Record, time_ms: float | None) -> bool:
        """Read one line. False if its type is ignored."""
        raise NotImplementedError

    def take(self, record: Record, line: bytes) -> None:
        run = self.run = self.run or self.draft(os.path.basename(self.file).partition(".json")[0])
        time_ms = moment(record.get("timestamp"))
        if time_ms and not self.has_start_time:
            run.started, self.has_start_time = time_ms / 1000, True
        if not self.read(run, record, time_ms):
            self.passed_over[str(record.get("type"))] += 1
