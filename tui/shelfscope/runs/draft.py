"""The mutable form of a run, which a reader fills in line by line."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from shelfscope.base.findings import Finding
from shelfscope.base.jsontext import MAX_DEPTH, pruned
from shelfscope.base.text import clip, size
from shelfscope.runs.added_text import name_of_added_text
from shelfscope.runs.asks import Asks
from shelfscope.runs.model import (
    Answerer,
    Call,
    CallResult,
    Event,
    EventKind,
    Run,
    RunContents,
    SecondResult,
    Turn,
)
from shelfscope.runs.targets import CATALOG_TARGETS, TargetRules

_PREVIEW_LENGTH = 240
_MARKUP = re.compile(
    r"<(system-reminder|command-message|local-command-\w+|\w+_context|ide_\w+)>.*?(</\1>|\Z)"
    r"|</?[A-Za-z][\w-]*( [^<>]*)?/?>|^\s*#+ |\*\*|`+|\x1b\[[0-9;]*m",
    re.DOTALL | re.MULTILINE,
)


class InMemory(NamedTuple):
    """A value kept in memory, used where a position in the file would be."""

    value: Any


class RecordedResult(Struct, gc=False):
    """A tool result as it was recorded, before it is matched to its call."""

    at: Any
    line: int
    result: CallResult = CallResult.OK
    size: int = 0
    time_ms: float | None = None
    fault: str = ""
    child: str = ""
    took_ms: float | None = None


def plain_words(text: str) -> str:
    """A message as a one-line title, without markup or the tags that hosts add."""
    return clip(" ".join(_MARKUP.sub(" ", text[:20_000]).split()), 200)


def size_of(value: object) -> int:
    """The size of a result's text, in bytes."""
    if isinstance(value, str):
        return size(value)
    if isinstance(value, dict) and isinstance(value.get("text"), str):
        return size(value["text"])
    if isinstance(value, list):
        return sum(size_of(item) for item in value if not isinstance(item, list))
    return 0 if value is None else size(json.dumps(pruned(value, MAX_DEPTH), ensure_ascii=False))


def parsed_arguments(given: object) -> object:
    """Arguments decoded from JSON. If the model wrote invalid JSON, its text is returned."""
    try:
        return json.loads(given or "{}") if isinstance(given, str) else given or {}
    except (ValueError, RecursionError):
        return given


@dataclass(eq=False)
class Draft:
    """A run under construction. Most of its fields are those of `Run`.

    With `summary_only` the run is read for a listing, which needs no timeline or result sizes.
    `copied_calls` holds the ids of calls that belong to another run. `history_start` is the line of
    the last compaction that dropped everything before it.
    """

    id: str
    started: float
    file: str
    targets: TargetRules = CATALOG_TARGETS
    summary_only: bool = False
    # Its first ask, unless a reader gives it another title, such as the host's own.
    about: str = ""
    asks: Asks = field(default_factory=Asks)
    mode: str | None = None
    workspace: str | None = None
    parent: str | None = None
    parent_call: str = ""
    is_fork: bool = False
    forked_at: int | None = None
    is_side_request: bool = False
    host: str | None = None
    session: str = ""
    program: str = ""
    calls: list[Call] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    second_results: list[SecondResult] = field(default_factory=list)
    invoked: list[tuple[str, float | None]] = field(default_factory=list)
    copied_calls: set[str] = field(default_factory=set)
    call_index: dict[str, int] = field(default_factory=dict)
    problems: list[Finding] = field(default_factory=list)
    history_start: int = 0
    _cut_off_results: list[tuple[str, int]] = field(default_factory=list)
    _turn_index: dict[str, int] = field(default_factory=dict)
    _unmatched_results: dict[str, RecordedResult] = field(default_factory=dict)

    def add_turn(self, turn: Turn) -> None:
        """Add a turn. A repeated one keeps its position, and takes the larger usage.

        It also takes the stop reason, which a host may write only with the answer's last block.
        """
        index = self._turn_index.get(turn.id) if turn.id else None
        if index is None:
            index = self._turn_index[turn.id] = len(self.turns)
            self.turns.append(turn)
            if not self.summary_only:
                self.events.append(Event(EventKind.TURN, index, turn.line))
            return
        known = self.turns[index]
        if turn.tokens.output >= known.tokens.output:
            known = replace(known, tokens=turn.tokens, billing=turn.billing)
        self.turns[index] = replace(known, stop_reason=turn.stop_reason or known.stop_reason)

    def add_ask(self, message: str, is_needed: bool = False) -> None:
        """Take a message from the user for the run's title. It adds no step."""
        self.asks.add(message, is_needed)
        self.about = self.about or self.asks.first_title()

    def add_text(self, kind: EventKind, line: int, text: str, at: Any = None) -> None:
        """Add a step with some text. The first messages from the user give the run's title."""
        if kind is EventKind.USER:
            self.add_ask(text)
        # A listing says which runs had an error from the provider.
        is_wanted = not self.summary_only or kind is EventKind.ERROR
        # It also says whether the user went on while a call had no result.
        is_wanted = is_wanted or (kind is EventKind.USER and self._awaits_result())
        if is_wanted and (text.strip() or kind is EventKind.COMPACTION):
            preview, at = text[:_PREVIEW_LENGTH], at or InMemory(text)
            if kind is EventKind.USER and (name := name_of_added_text(text)):
                kind, preview = EventKind.CONTEXT, name
            elif kind is EventKind.USER and not plain_words(preview):
                # The user's own words come after a host's text.
                preview = plain_words(text) or preview
            self.events.append(Event(kind, len(self.turns) - 1, line, preview, at, size(text)))

    def _awaits_result(self) -> bool:
        """Whether a call of the last turn has no result."""
        latest = takewhile(lambda call: call.turn == len(self.turns) - 1, reversed(self.calls))
        return not all(call.answered for call in latest)

    def add_microcompact(self, line: int, text: str) -> None:
        """Add a compaction that clears old tool results, and keeps the messages."""
        self.add_text(EventKind.COMPACTION, line, text)
        if not self.summary_only:
            self.events[-1] = self.events[-1]._replace(is_microcompact=True)

    def add_call(
        self, call_id: str, name: str, args: Any, at: Any, line: int, time_ms: float | None
    ) -> None:
        seq, turn = len(self.calls), len(self.turns) - 1
        target = self.targets.target(name, args) if args else None
        self.calls.append(Call(seq, call_id, name, target, at, time_ms, turn, line))
        self.call_index[call_id] = seq
        if not self.summary_only:
            values = args.values() if type(args) is dict else (args,)
            preview = " ".join([value[:80] for value in values if type(value) is str][:3])
            self.events.append(Event(EventKind.CALL, turn, line, preview, seq))
        if call_id in self._unmatched_results:
            self.add_result(call_id, self._unmatched_results.pop(call_id))

    def add_result(self, call_id: str, result: RecordedResult) -> None:
        """Add a call's result. It may come before its call, and it replaces an earlier one."""
        seq = self.call_index.get(call_id)
        if seq is None:
            if call_id not in self.copied_calls:
                self._unmatched_results[call_id] = result
            return
        call, took_ms = self.calls[seq], result.took_ms
        if call.line < self.history_start:
            self._cut_off_results.append((call_id, result.line))
        # Clocks can go backwards in real transcripts.
        if took_ms is None and result.time_ms and call.time_ms and result.time_ms >= call.time_ms:
            took_ms = round((result.time_ms - call.time_ms) * 1000) / 1000
        self.calls[seq] = replace(
            call,
            result=result.result,
            answered_at=result.at,
            took_ms=took_ms,
            size=result.size,
            fault=result.fault,
            child=result.child or call.child,
        )

    def to_run(
        self,
        source: str,
        contents: RunContents,
        file_problems: Sequence[Finding] = (),
        passed_over: Sequence[tuple[str, int]] = (),
        *,
        verified: bool = False,
        is_partial: bool = False,
    ) -> Run:
        """The run so far. Further reading does not change the returned value."""
        unmatched = [(call_id, result.line) for call_id, result in self._unmatched_results.items()]
        return Run(
            id=self.id,
            source=source,
            file=self.file,
            contents=contents,
            started=self.started,
            about=self.asks.title(self.about),
            asks=self.asks.after(self.about),
            mode=self.mode,
            workspace=self.workspace,
            parent=self.parent,
            parent_call=self.parent_call,
            is_fork=self.is_fork,
            forked_at=self.forked_at,
            is_side_request=self.is_side_request,
            is_partial=is_partial,
            calls=tuple(self.calls),
            turns=tuple(self.turns),
            events=tuple(self.events),
            orphans=(*unmatched, *self._cut_off_results),
            second_results=tuple(self.second_results),
            invoked=tuple(self.invoked),
            verified=verified,
            problems=(*file_problems, *self.problems),
            passed_over=tuple(passed_over),
            host=self.host,
            session=self.session,
            program=self.program,
            answered_by=self.turns[-1].answered_by if self.turns else Answerer.PROVIDER,
        )
