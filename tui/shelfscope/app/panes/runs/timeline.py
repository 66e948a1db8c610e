"""A run's steps, one a line: turns fold, and a sub-agent unfolds under the call that started it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias, cast

from rich.text import Text

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.arguments import edit_of
from shelfscope.analysis.runs.replay import ReplayedCall, Today
from shelfscope.analysis.runs.report import duration_text
from shelfscope.app import styled
from shelfscope.app.rows import Row, diff_rows, field
from shelfscope.app.widgets.picker import Picker
from shelfscope.base.errors import AxError
from shelfscope.base.jsontext import pretty
from shelfscope.base.text import clip, count
from shelfscope.hosts import registry
from shelfscope.live.runs import RunsState
from shelfscope.prompts.prices import dollars
from shelfscope.runs.model import Call, Event, EventKind, Run, answer_text

_COLOURS = {
    EventKind.USER: "bold",
    EventKind.REASONING: f"italic {styled.MUTED}",
    EventKind.HOOK: "blue",
    EventKind.COMPACTION: "magenta",
    EventKind.ERROR: "red",
}


_STEPS_IN_VIEW = 6


class Nested(NamedTuple):
    """A sub-agent's step."""

    run: Run
    event: Event
    depth: int


Step: TypeAlias = Event | Nested


class Timeline(Picker[Step]):
    """`folded` are the turns that show only their heading."""

    def __init__(self) -> None:
        super().__init__(self._draw_step, _key, "calls")
        self.found, self.only_problems = RunsState(), False
        self.folded: set[int] = set()
        # How many steps are listed, if some are left out.
        self.summary = ""
        # A call's arguments are read from its file, so the lines in view are kept.
        self._step_text = lru_cache(maxsize=256)(self._text_of)

    def of(self, step: Step) -> Nested:
        assert self.found.run
        return step if isinstance(step, Nested) else Nested(self.found.run, step, 0)

    @property
    def call(self) -> Call | None:
        if self.current is None or not self.found.run:
            return None
        run, event, _ = self.of(self.current)
        return run.calls[event.at] if event.kind is EventKind.CALL else None

    def is_problem(self, step: Step) -> bool:
        run, event, depth = self.of(step)
        return timeline.is_problem(run, event, {} if depth else self.found.breaks)

    @property
    def turn(self) -> int | None:
        """The turn of the step under the cursor. A user's message is for the turn after it."""
        steps = (self.items[n] for n in range(min(self.cursor, len(self.items) - 1), -1, -1))
        event = next((step for step in steps if isinstance(step, Event)), None)
        return event and event.turn + (event.kind is EventKind.USER)

    def go_to_turn(self, turn: int, call: int | None = None) -> None:
        """To the turn's heading, or to the call with this index."""
        if call is not None and turn in self.folded:
            self.folded.remove(turn)
            self.take(self.found)
        wanted = (EventKind.TURN, None) if call is None else (EventKind.CALL, call)
        if self.find(
            lambda s: isinstance(s, Event) and s.turn == turn and (s.kind, s.at) == wanted
        ):
            self.reveal(self.cursor, _STEPS_IN_VIEW)

    def take(self, found: RunsState) -> None:
        """The cursor on the last step stays on the last step as a run grows."""
        is_same_run = found.run and self.found.run and found.run.identity == self.found.run.identity
        follows = is_same_run and len(self.items) > 1 and self.current is self.items[-1]
        if found.run is not self.found.run:
            self._step_text.cache_clear()
        self.found = found
        if not is_same_run:
            self.folded.clear()
            self.show(())
        steps: Sequence[Step] = found.run.events if found.run else ()
        if found.run and found.matches is not None:
            steps = found.matches
        elif found.run and (self.folded or found.children):
            steps = list(self._unfolded(found.run, 0))
        if self.only_problems:
            steps = list(filter(self.is_problem, steps))
        self.show(steps)
        if follows:
            self.go_to(len(steps) - 1)
        total = len(found.run.events) if found.run else 0
        some = f"{len(steps):,} of {count(total, 'step')}{', problems only' * self.only_problems}"
        self.summary = some if len(steps) < total else ""

    def _unfolded(self, run: Run, depth: int) -> Iterator[Step]:
        for event in run.events:
            if depth:
                yield Nested(run, event, depth)
            elif event.turn in self.folded and event.kind not in (EventKind.TURN, EventKind.USER):
                continue
            else:
                yield event
            child = event.kind is EventKind.CALL and self.found.children.get(run.calls[event.at].id)
            if child and depth < 8:
                yield from self._unfolded(child, depth + 1)

    def next_problem(self) -> bool:
        """Go to the next, round the end. False if there is none."""
        self.folded.clear()
        self.take(self.found)
        for offset in range(1, len(self.items) + 1):
            at = (self.cursor + offset) % len(self.items)
            if self.is_problem(cast(Step, self.items[at])):
                self.go_to(at)
                return True
        return False

    def verdict(self, step: Step) -> ReplayedCall | None:
        replay = self.found.replay
        if (
            isinstance(step, Event)
            and step.kind is EventKind.CALL
            and replay
            and step.at < len(replay.calls)
        ):
            return replay.calls[int(step.at)]
        return None

    def _text_of(self, run: Run, call: int) -> str:
        try:
            return timeline.step_text(run, Event(EventKind.CALL, 0, 0, at=call))
        except AxError:
            return run.calls[call].name

    def _draw_step(self, step: Step, width: int) -> Text:
        run, event, depth = self.of(step)
        is_call, indent = event.kind is EventKind.CALL, styled.muted("  │ " * depth)
        text = (self._step_text(run, event.at) if is_call else timeline.step_text(run, event))[
            :width
        ]
        if event.kind is EventKind.TURN:
            broken = None if depth else self.found.breaks.get(event.turn)
            mark = "+" if event.turn in self.folded and not depth else "−"
            left = styled.line(
                indent, (f"{mark} turn {event.turn}", styled.ACCENT), styled.muted(f"  {text}")
            )
            costs = self.found.report.costs if self.found.report and not depth else ()
            cost = costs[event.turn] if event.turn < len(costs) else None
            right = styled.line(
                (f"! cache break: {broken.cause}" if broken else "", "yellow"),
                _figures(run.turns[event.turn].duration_ms, dollars(cost) if cost else ""),
            )
            return styled.spread(left, right, width)
        if event.kind is not EventKind.CALL:
            left = styled.line(
                indent,
                styled.padded(f"  {event.kind}", 13, styled.MUTED),
                (text, _COLOURS.get(event.kind, "")),
            )
            return styled.column(left, width)
        call, verdict = run.calls[event.at], self.verdict(step)
        arguments = styled.line(text[len(call.name) :])
        arguments.highlight_regex(r"  − .*", "red")
        arguments.highlight_regex(r"  \+ .*", "green")
        name = (call.name or "(bad line)", "bold")
        left = styled.line(indent, "  ", styled.word(call.result, 11), name, arguments)
        right = Text()
        if call.child or any(other.parent_call == call.id != "" for other in self.found.runs):
            right += styled.line(("sub-agent ↵  ", "blue"))
        if verdict and verdict.repeats is not None:
            right += styled.line((f"repeats #{verdict.repeats}  ", "yellow"))
        if verdict and verdict.today is Today.MISFIT:
            right += styled.line(styled.word(verdict.today), " today  ")
        return styled.spread(
            left, right + _figures(call.took_ms, styled.in_bytes(call.size)), width
        )

    def detail_rows(self, step: Step, is_whole: bool = False) -> Iterator[Row | Text]:
        """One step. Unless `is_whole`, a long text is cut."""
        text_rows = styled.whole if is_whole else lambda text: [styled.block(clip(text, 2000))]
        run, event, depth = self.of(step)
        if event.kind is EventKind.TURN:
            turn, broken = (
                run.turns[event.turn],
                None if depth else self.found.breaks.get(event.turn),
            )
            if broken:
                yield field(
                    "cache",
                    styled.line(
                        (f"{broken.tokens:,} tokens paid for again", "yellow"),
                        f" ({broken.cause}): {broken.detail}",
                    ),
                )
            yield field("tokens", timeline.tokens_text(turn.tokens))
            yield field("model", turn.model or "not recorded")
            if turn.first_byte_ms is not None:
                yield field("time", f"first byte after {duration_text(turn.first_byte_ms)}")
        elif event.kind is EventKind.CALL:
            yield from _call_rows(run, run.calls[event.at], self.verdict(step), text_rows)
        else:
            yield from text_rows(timeline.whole_texts(run, [event])[0])


def _figures(took_ms: float | None, amount: str) -> Text:
    return styled.muted(f"{'' if took_ms is None else duration_text(took_ms):>8}{amount:>10}")


def _key(step: Step) -> Hashable:
    if isinstance(step, Nested):
        return step.run.id, step.event[:4]
    return step[:4]


def _call_rows(
    run: Run, call: Call, verdict: ReplayedCall | None, text_rows: Callable[[str], Iterable[Text]]
) -> Iterator[Row | Text]:
    try:
        args, answer, error = run.details([call])[0]
    except AxError as refusal:
        yield styled.block(str(refusal), "red")
        return
    took = "" if call.took_ms is None else f" in {duration_text(call.took_ms)}"
    yield field(
        "call",
        styled.line(
            styled.word(call.result), took, styled.muted(f"  #{call.seq} {call.name}, id {call.id}")
        ),
    )
    if (
        verdict
        and verdict.today is not Today.OWN
        and (verdict.key or verdict.today is not Today.ABSENT)
    ):
        yield field("today", styled.line(styled.word(verdict.today), "  ", verdict.reason))

    def fields(name: str, text: str) -> Iterator[Row]:
        return (field("" if n else name, each) for n, each in enumerate(text_rows(text)))

    if error is not None:
        yield from fields("error", answer_text(error))
    if edit := edit_of(args):
        yield from diff_rows(edit)
    for name, value in args.items() if isinstance(args, dict) else [("args", args)]:
        text = value if isinstance(value, str) else pretty(value, None)
        yield from fields("argument", f"{name}: {text}")
    if error is None and call.answered:
        yield from fields("result", answer_text(answer))
    if verdict and verdict.key and run.source not in registry.names():
        yield field("key", styled.muted(str(verdict.key)))
