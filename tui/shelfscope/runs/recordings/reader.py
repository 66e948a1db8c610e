"""Reads a recording of either format, line by line, as exchanges."""

import contextlib
import dataclasses
import os
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING
from uuid import NAMESPACE_URL, uuid5

import msgspec

from shelfscope.base.findings import Finding, Severity, Unreadable
from shelfscope.base.jsontext import Record
from shelfscope.prompts.wire import is_turn
from shelfscope.runs.draft import Draft
from shelfscope.runs.exchange import Exchange, StoredExchange
from shelfscope.runs.exchange_reader import ExchangeReader
from shelfscope.runs.model import RECORDING, Answerer, Run
from shelfscope.runs.recordings.lines import (
    FORMAT_VERSION,
    SOURCES_KEY,
    VERSION_KEY,
    ForkPoint,
    Header,
    StoredBodies,
)
from shelfscope.runs.recordings.unpacking import PackedExchange, Pieces
from shelfscope.runs.recordings.version_1 import Version1Bodies, Version1Exchange, Version1Pieces

if TYPE_CHECKING:
    from shelfscope.runs.recordings.sources import SourceMemory

_BODIES = msgspec.json.Decoder(StoredBodies)
_OTHERS_ARE_SHOWN = "The other turns are shown, with a gap for any text that only it held."


class _SourcesLines:
    """The `sources` lines of one recording. A listing needs none, so they are parsed on demand."""

    def __init__(self) -> None:
        self.unread: deque[bytes] = deque()
        self._memory: SourceMemory | None = None
        self._lock = threading.Lock()

    def memory(self) -> "SourceMemory | None":
        from shelfscope.runs.recordings.sources import SourceMemory

        with self._lock:
            while self.unread:
                self._memory = self._memory or SourceMemory()
                # The texts that only a damaged line traced are reported as having no sources.
                with contextlib.suppress(msgspec.MsgspecError, ValueError, RecursionError):
                    self._memory.add_line(self.unread.popleft())
            return self._memory


class Recording(ExchangeReader):
    """A file that `shelfscope record` wrote. A damaged line costs only what it alone held."""

    source = RECORDING

    def __init__(self) -> None:
        super().__init__()
        # What the header said of each run's origin, by the run's id.
        self._forks: dict[str, ForkPoint] = {}
        # The `sources` lines of the recording that each exchange is in, by the exchange's id.
        self._sources_by_exchange: dict[str, _SourcesLines] = {}
        self._cut_end: Finding | None = None
        self._begin(Header(id="", time_ms=0))

    def _begin(self, header: Header) -> None:
        """Start on a recording. Several may have been joined into one file."""
        self._header = header
        self._threads.owns_history = header.owns_history
        self._pieces = Pieces()
        self._sources = _SourcesLines()
        self._version_1_pieces = Version1Pieces()
        self._next_number = 0
        # Whether a line was reported as damaged since the last exchange that could be read.
        self._follows_damage = False

    @staticmethod
    def recognises(record: Record) -> bool:
        # The first line may be the damaged one, so an exchange's line is recognised too.
        is_exchange = "first_piece" in record or "number" in record
        return VERSION_KEY in record or (is_exchange and {"pieces", "request"} <= record.keys())

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        """Read what is new. A last line that is cut off is reported until the rest of it comes."""
        if self._cut_end:
            self.problems.remove(self._cut_end)
            self._cut_end = None
        super().follow(path, progress)
        if self.ends_mid_line:
            message = "the file ends in the middle of this line, so the run may have more turns"
            fix = "If the file was copied, copy it again. The earlier turns are whole."
            self._cut_end = Finding(Severity.WARNING, "bad-line", path, self.line + 1, message, fix)
            self.problems.append(self._cut_end)

    def take(self, record: Record, line: bytes) -> None:
        version = record.get(VERSION_KEY)
        if isinstance(version, int) and version > FORMAT_VERSION:
            message = f"it is a recording of format {version}, which is newer than this shelfscope"
            raise Unreadable("not-a-run", message, "Upgrade shelfscope.", self.line)
        try:
            if version is not None:
                self._begin(msgspec.convert(record, Header))
            elif "first_piece" in record:
                self._add(self._read_version_1(record))
            elif SOURCES_KEY in record:
                self._sources.unread.append(line)
            else:
                self._add(self._read(record, line))
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            self._report_damage(f"the line is damaged ({error}), so its turn is skipped")

    def bad_line(self, line: bytes) -> None:
        if line.startswith(b'{"%b"' % SOURCES_KEY.encode()) and b'"pieces":' not in line:
            message = "a `sources` line is damaged, so some text has lost its file and line"
            self.report(Severity.WARNING, "bad-line", message, "No turn is lost.")
            return
        super().bad_line(line)
        self._follows_damage = self._follows_damage or bool(line.strip())

    def _report_damage(self, message: str, fix: str = _OTHERS_ARE_SHOWN) -> None:
        self.skip("(bad line)")
        self.report(Severity.WARNING, "bad-line", message, fix)
        self.is_damaged = self._follows_damage = True

    def _note_missing_line(self) -> None:
        if not self._follows_damage:
            self._report_damage(
                "a turn is missing before this line: it was deleted, or not written"
            )

    def _read(self, record: Record, line: bytes) -> StoredExchange:
        bodies = _BODIES.decode(line)
        if bodies.number > self._next_number:
            self._note_missing_line()
        self._next_number = max(self._next_number, bodies.number + 1)
        self._pieces.add(bodies.pieces)
        return PackedExchange(self._exchange_in(record), bodies, self._pieces)

    def _read_version_1(self, record: Record) -> StoredExchange:
        bodies = msgspec.convert(record, Version1Bodies)
        if bodies.first_piece > self._version_1_pieces.next_id:
            self._note_missing_line()
        self._version_1_pieces.add(bodies)
        return Version1Exchange(self._exchange_in(record), bodies, self._version_1_pieces)

    def _exchange_in(self, record: Record) -> Exchange:
        # An exchange of format 1 has no id, so it gets one that is the same at every reading.
        made_id = str(uuid5(NAMESPACE_URL, ascii((self._header.id or self.file, self.line))))
        defaults = {"id": made_id, "answered_by": self._header.answered_by}
        defaults["upstream"] = self._header.upstream
        return msgspec.convert(defaults | record, Exchange)

    def _add(self, stored: StoredExchange) -> None:
        if stored.exchange.id in self._sources_by_exchange:
            self.skip("(repeated line)")
            return
        response = stored.raw_response()
        self._sources_by_exchange[stored.exchange.id] = self._sources
        self._follows_damage = False
        if not is_turn(stored.exchange.method, stored.exchange.path):
            self.add_other(stored)
            return
        body = stored.body()
        if body is None:
            self.skip("(bad line)")
            message = "the request's body is not a JSON object, so its turn is skipped"
            self.report(Severity.WARNING, "bad-line", message, "Fix the agent.")
            return
        if body.has_gaps and not self.is_damaged:
            self._report_damage("part of the request was on a line that is damaged or missing")
        if stored.exchange.id in self._header.earlier:
            self.add_earlier(stored, body, response)
        else:
            self.add_exchange(stored, body, response)

    def sources(self, number: int) -> "SourceMemory | None":
        return self._sources_by_exchange[self.stored(number).exchange.id].memory()

    def new_run(self, first: Exchange) -> Draft:
        header, run = self._header, self.draft(first.id)
        run.program = header.program
        if header.workspace:
            # A relative workspace starts at the recording's folder, so both can be moved together.
            run.workspace = os.path.normpath(
                os.path.join(os.path.dirname(self.file), header.workspace)
            )
        if header.forked_from:
            self._forks[run.id] = header.forked_from
        return run

    def runs(self) -> list[Run]:
        """Every run. In a fork's recording, the fork is the one that went live at its turn."""
        runs = super().runs()
        candidates = [run for run in runs if run.id in self._forks and run.parent is None]
        if not candidates:
            return runs

        def likeness(run: Run) -> tuple[bool, bool, int]:
            replayed = sum(turn.answered_by == Answerer.REPLAY for turn in run.turns)
            went_live = replayed < len(run.turns)
            return went_live, replayed == self._forks[run.id].turn, len(run.turns)

        main = max(candidates, key=likeness)
        origin = self._forks[main.id]
        fork = dataclasses.replace(main, parent=origin.run, is_fork=True, forked_at=origin.turn)
        return [fork if run is main else run for run in runs]
