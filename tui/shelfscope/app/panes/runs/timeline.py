"""A run's steps, one a line: turns fold, and a sub-agent unfolds under the call that started it."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, cast

from rich.text import Text

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.replay import ReplayedCall, Today
from shelfscope.app import styled
from shelfscope.app.rows import Row, field
from shelfscope.app.widgets.picker import Picker
from shelfscope.core.errors import AxError
from shelfscope.core.text import count
from shelfscope.hosts import registry
from shelfscope.live.runs import RunsState
from shelfscope.runs.model import Call, Event, EventKind, Run, answer_text

_COLOURS = {
    EventKind.USER: "bold",
    EventKind.REASONING: f"italic {styled.MUTED}",
    EventKind.HOOK: "blue",
    EventKind.COMPACTION: "magenta",
    EventKind.ERROR: "red",
}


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

    def take(self, found: RunsState) -> None:
        """The cursor on the last step stays on the last step as a run grows."""
        is_same_run = found.run and self.found.run and found.run.identity == self.found.run.identity
        follows = is_same_run and len(self.items) > 1 and self.current is self.items[-1]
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
        some = f"{len(steps):,} of " if len(steps) < total else ""
        self.border_title = f"{some}{count(total, 'step')}{', problems only' * self.only_problems}"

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

    def _draw_step(self, step: Step, width: int) -> Text:
        run, event, depth = self.of(step)
        indent, text = styled.muted("  │ " * depth), timeline.step_text(run, event)[:width]
        if event.kind is EventKind.TURN:
            broken = None if depth else self.found.breaks.get(event.turn)
            mark = "+" if event.turn in self.folded and not depth else "−"
            left = styled.line(
                indent, (f"{mark} turn {event.turn}", styled.ACCENT), styled.muted(f"  {text}")
            )
            return styled.spread(
                left,
                styled.line((f"! cache break: {broken.cause}" if broken else "", "yellow")),
                width,
            )
        if event.kind is not EventKind.CALL:
            left = styled.line(
                indent,
                styled.padded(f"  {event.kind}", 13, styled.MUTED),
                (text, _COLOURS.get(event.kind, "")),
            )
            return styled.column(left, width)
        call, verdict = run.calls[event.at], self.verdict(step)
        left = styled.line(
            indent,
            "  ",
            styled.word(call.result, 11),
            call.name or "(bad line)",
            styled.muted(text[len(call.name) :]),
        )
        right = Text()
        if call.child or any(other.parent_call == call.id != "" for other in self.found.runs):
            right += styled.line(("sub-agent ↵  ", "blue"))
        if verdict and verdict.repeats is not None:
            right += styled.line((f"repeats #{verdict.repeats}  ", "yellow"))
        if verdict and verdict.today is Today.MISFIT:
            right += styled.line(styled.word(verdict.today), " today  ")
        return styled.spread(left, right + styled.muted(styled.in_bytes(call.size)), width)

    def detail_rows(self, step: Step) -> Iterator[Row | Text]:
        """One step in full."""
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
            yield styled.muted("v shows what the model saw at this turn.")
        elif event.kind is EventKind.CALL:
            yield from _call_rows(run, run.calls[event.at], self.verdict(step))
        else:
            yield styled.block(timeline.whole_texts(run, [event])[0])


def _key(step: Step) -> Hashable:
    if isinstance(step, Nested):
        return step.run.id, step.event[:4]
    return step[:4]


def _call_rows(run: Run, call: Call, verdict: ReplayedCall | None) -> Iterator[Row | Text]:
    try:
        args, answer, error = run.details([call])[0]
    except AxError as refusal:
        yield styled.block(str(refusal), "red")
        return
    took = "" if call.took_ms is None else f" in {call.took_ms:,.1f} ms"
    yield field(
        "then",
        styled.line(
            styled.word(call.result), took, styled.muted(f"  #{call.seq} {call.name}, id {call.id}")
        ),
    )
    if verdict and verdict.today is not Today.OWN:
        yield field("today", styled.line(styled.word(verdict.today), "  ", verdict.reason))
    if error is not None:
        yield field("error", answer_text(error))
    yield field("args", styled.json_block(args))
    if error is None and call.answered:
        yield field("answer", answer_text(answer))
    if verdict and verdict.key and run.source not in registry.names():
        yield field("key", styled.muted(str(verdict.key)))
