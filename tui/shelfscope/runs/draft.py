"""A run while it is being read. Only its reader holds one."""

import json
import re
from collections.abc import MutableSequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shelfscope.core.jsontext import MAX_DEPTH, pruned
from shelfscope.core.text import clip, size
from shelfscope.runs.model import Call, CallResult, Event, EventKind, Run, Turn, reaches

_PREVIEW = 240
_NOT_WORDS = re.compile(
    r"<(system-reminder|command-message|local-command-\w+|\w+_context|ide_\w+)>.*?(</\1>|\Z)"
    r"|</?[A-Za-z][\w-]*( [^<>]*)?/?>|^\s*#+ |\*\*|`+|\x1b\[[0-9;]*m",
    re.DOTALL | re.MULTILINE,
)


class InMemory(NamedTuple):
    """A value that is kept in memory, where others are a place in the file."""

    value: Any


class RecordedResult(NamedTuple):
    """A result, before it has met its call."""

    at: Any
    line: int
    result: CallResult = CallResult.OK
    size: int = 0
    time_ms: float | None = None
    fault: str = ""
    child: str = ""
    took_ms: float | None = None


def plain_words(text: str) -> str:
    """A message as a title: without the tags and marks that hosts put around it."""
    return clip(" ".join(_NOT_WORDS.sub(" ", text[:20_000]).split()), 200)


def size_of(value: object) -> int:
    """The bytes of a result's text."""
    if isinstance(value, str):
        return size(value)
    if isinstance(value, dict) and isinstance(value.get("text"), str):
        return size(value["text"])
    if isinstance(value, list):
        return sum(size_of(item) for item in value if not isinstance(item, list))
    return 0 if value is None else size(json.dumps(pruned(value, MAX_DEPTH), ensure_ascii=False))


def parsed_arguments(given: object) -> object:
    """A model can write arguments that are not JSON; those stay the text that it wrote."""
    try:
        return json.loads(given or "{}") if isinstance(given, str) else given or {}
    except (ValueError, RecursionError):
        return given


def amount(value: object) -> int:
    """A count of tokens, also as `3.0` or `"3"`. Anything else is none."""
    if type(value) is not int:
        whole = str(value).removesuffix(".0") if isinstance(value, float | str) else ""
        value = int(whole) if whole.isdecimal() and len(whole) < 16 else 0
    return value if 0 <= value < 2**53 else 0


@dataclass(eq=False)
class Draft:
    """`facts` are further fields of the Run. `skipped` are the ids of calls that are copies."""

    id: str
    started: float
    facts: dict[str, Any] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    events: MutableSequence[Event] = field(default_factory=list)
    invoked: list[tuple[str, float | None]] = field(default_factory=list)
    skipped: set[str] = field(default_factory=set)
    call_at: dict[str, int] = field(default_factory=dict)
    _turn_at: dict[str, int] = field(default_factory=dict)
    _early: dict[str, RecordedResult] = field(default_factory=dict)

    def turn(self, turn: Turn) -> None:
        """A turn that is seen again keeps its place, and its largest count of output."""
        at = self._turn_at.get(turn.id) if turn.id else None
        if at is None:
            self._turn_at[turn.id] = len(self.turns)
            self.events.append(Event(EventKind.TURN, len(self.turns), turn.line))
            self.turns.append(turn)
        elif (
            turn.tokens != self.turns[at].tokens
            and turn.tokens.output >= self.turns[at].tokens.output
        ):
            self.turns[at] = self.turns[at]._replace(tokens=turn.tokens)

    def say(self, kind: EventKind, line: int, text: str, at: Any = None) -> None:
        if kind is EventKind.USER and not self.facts.get("about"):
            self.facts["about"] = plain_words(text)
        if text.strip() or kind is EventKind.COMPACTION:
            self.events.append(
                Event(kind, len(self.turns) - 1, line, text[:_PREVIEW], at or InMemory(text))
            )

    def ask(
        self, call_id: str, name: str, args: Any, at: Any, line: int, time_ms: float | None
    ) -> None:
        seq, turn = len(self.calls), len(self.turns) - 1
        self.calls.append(Call(seq, call_id, name, reaches(name, args), at, time_ms, turn, line))
        values = args.values() if type(args) is dict else (args,)
        start = " ".join([value[:80] for value in values if type(value) is str][:3])
        self.events.append(Event(EventKind.CALL, turn, line, start, seq))
        self.call_at[call_id] = seq
        if call_id in self._early:
            self.answer(call_id, self._early.pop(call_id))

    def answer(self, call_id: str, answer: RecordedResult) -> None:
        """Results may come before their calls. A later one takes the place of an earlier."""
        seq = self.call_at.get(call_id)
        if seq is None:
            if call_id not in self.skipped:
                self._early[call_id] = answer
            return
        call, took_ms = self.calls[seq], answer.took_ms
        # Clocks go backwards in real transcripts.
        if took_ms is None and answer.time_ms and call.time_ms and answer.time_ms >= call.time_ms:
            took_ms = round(answer.time_ms - call.time_ms, 3)
        came = (
            answer.result,
            answer.at,
            took_ms,
            answer.size,
            answer.fault,
            answer.child or call.child,
        )
        self.calls[seq] = Call(*call[:8], *came, call.is_unresolved)

    def finished(self, **facts: Any) -> Run:
        """The run so far. Reading on does not change it."""
        lists: dict[str, Any] = {
            key: tuple(getattr(self, key)) for key in ("calls", "turns", "events", "invoked")
        }
        orphans = tuple((call_id, answer.line) for call_id, answer in self._early.items())
        return Run(self.id, started=self.started, orphans=orphans, **lists, **facts | self.facts)
