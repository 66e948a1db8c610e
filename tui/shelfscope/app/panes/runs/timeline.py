"""A run's steps, one a line: turns fold, and a sub-agent unfolds under the call that started it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TypeAlias, cast

from rich.text import Text

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.arguments import edit_of
from shelfscope.analysis.runs.replay import ReplayedCall, Today
from shelfscope.analysis.runs.report import duration_text
from shelfscope.analysis.runs.steps import Step, walk
from shelfscope.app import styled
from shelfscope.app.panes.runs.details import TODAY_WORDS
from shelfscope.app.rows import Row, diff_rows, field
from shelfscope.app.widgets.picker import Picker
from shelfscope.base.errors import AxError
from shelfscope.base.jsontext import pretty
from shelfscope.base.text import clip, count
from shelfscope.hosts import registry
from shelfscope.live.runs import RunsState
from shelfscope.prompts.prices import dollars
from shelfscope.runs.library import child_of
from shelfscope.runs.model import Call, Event, EventKind, Run, answer_text

_COLOURS = {
    EventKind.USER: "bold",
    EventKind.REASONING: f"italic {styled.MUTED}",
    EventKind.CONTEXT: styled.MUTED,
    EventKind.HOOK: "blue",
    EventKind.COMPACTION: "magenta",
    EventKind.ERROR: "red",
}


_STEPS_IN_VIEW = 6


# A step of the run itself is listed as its bare event, so that a long run's list is never copied.
Item: TypeAlias = Event | Step


class Timeline(Picker[Item]):
    """The list of a run's steps. `folded` are the turns that show only their heading."""

    def __init__(self) -> None:
        super().__init__(self._draw_step, _key, "calls")
        self.found, self.only_problems = RunsState(), False
        self.folded: set[int] = set()
        self._used_catalog = False
        # How many steps are listed, if some are left out.
        self.summary = ""
        # A call's arguments are read from its file, so the lines in view are kept.
        self._step_text = lru_cache(maxsize=256)(self._text_of)

    def of(self, item: Item) -> Step:
        assert self.found.run
        return item if isinstance(item, Step) else Step(self.found.run, item)

    @property
    def call(self) -> Call | None:
        if self.current is None or not self.found.run:
            return None
        return self.of(self.current).call

    def is_problem(self, item: Item) -> bool:
        return self.of(item).is_problem(self.found.report)

    @property
    def turn(self) -> int | None:
        """The turn of the step under the cursor. A user's message is for the turn after it."""
        steps = (self.items[n] for n in range(min(self.cursor, len(self.items) - 1), -1, -1))
        event = next((step for step in steps if isinstance(step, Event)), None)
        return event and event.turn + (event.kind in (EventKind.USER, EventKind.CONTEXT))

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
        if found.replay is not self.found.replay:
            self._used_catalog = found.replay is not None and found.replay.used_catalog
        self.found = found
        if not is_same_run:
            self.folded.clear()
            self.show(())
        steps: Sequence[Item] = found.run.events if found.run else ()
        if found.run and found.matches is not None:
            steps = found.matches
        elif found.run and (self.folded or found.children):
            steps = list(self._unfolded(found.run))
        if self.only_problems:
            steps = list(filter(self.is_problem, steps))
        self.show(steps)
        if follows:
            self.go_to(len(steps) - 1)
        total = len(found.run.events) if found.run else 0
        self.summary = ""
        if len(steps) < total:
            self.summary = f"{len(steps):,} of {count(total, 'step')}"
            if self.only_problems:
                self.summary += ", problems only"

    def _unfolded(self, run: Run) -> Iterator[Item]:
        always_shown = (EventKind.TURN, EventKind.USER)
        events = (e for e in run.events if e.turn not in self.folded or e.kind in always_shown)
        for step in walk(run, lambda _, call: self.found.children.get(call.id), events):
            yield step if step.depth else step.event

    def next_problem(self) -> bool:
        """Go to the next, round the end. False if there is none."""
        self.folded.clear()
        self.take(self.found)
        for offset in range(1, len(self.items) + 1):
            at = (self.cursor + offset) % len(self.items)
            if self.is_problem(cast(Item, self.items[at])):
                self.go_to(at)
                return True
        return False

    def verdict(self, step: Item) -> ReplayedCall | None:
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

    def _draw_step(self, item: Item, width: int) -> Text:
        step = self.of(item)
        run, event, depth = step
        indent = styled.muted("  │ " * depth)
        text = self._step_text(run, event.at) if step.call else timeline.step_text(run, event)
        text = text[:width]
        if turn := step.turn:
            broken, cost = step.cache_break(self.found.report), step.cost(self.found.report)
            mark = "+" if event.turn in self.folded and not depth else "−"
            left = styled.line(
                indent, (f"{mark} turn {event.turn}", styled.ACCENT), styled.muted(f"  {text}")
            )
            stopped = timeline.stop_label(turn)
            right = styled.line(
                (f"! {stopped} " if stopped else "", "red"),
                (f"! cache break: {broken.cause}" if broken else "", "yellow"),
                _figures(turn.duration_ms, dollars(cost) if cost else ""),
            )
            return styled.spread(left, right, width)
        call = step.call
        if call is None:
            left = styled.line(
                indent,
                styled.padded(f"  {event.kind}", 13, styled.MUTED),
                (text, _COLOURS.get(event.kind, "")),
            )
            return styled.column(left, width)
        verdict = self.verdict(item)
        arguments = styled.line(text[len(call.name) :])
        arguments.highlight_regex(r"  − .*", "red")
        arguments.highlight_regex(r"  \+ .*", "green")
        name = (call.name or "(bad line)", "bold")
        left = styled.line(indent, "  ", styled.word(call.result, 11), name, arguments)
        right = Text()
        if call.child or child_of(run, call, self.found.families.children(run.id)):
            right += styled.line(("⏎ sub-agent  ", "blue"))
        if verdict and verdict.repeats is not None:
            right += styled.line((f"repeats call {verdict.repeats}  ", "yellow"))
        if self._used_catalog and verdict and verdict.today is Today.MISFIT:
            right += styled.line(("would fail today  ", "red"))
        return styled.spread(
            left, right + _figures(call.took_ms, styled.in_bytes(call.size)), width
        )

    def detail_rows(self, item: Item, is_whole: bool = False) -> Iterator[Row | Text]:
        """One step. Unless `is_whole`, a long text is cut."""
        text_rows = styled.whole if is_whole else lambda text: [styled.block(clip(text, 2000))]
        step = self.of(item)
        if turn := step.turn:
            if broken := step.cache_break(self.found.report):
                yield field(
                    "cache",
                    styled.line(
                        (f"{broken.tokens:,} tokens paid for again", "yellow"),
                        f" ({broken.cause}): {broken.detail}",
                    ),
                )
            if stop := timeline.stop_text(turn):
                yield field("stop", styled.line((stop, "red" if timeline.stop_label(turn) else "")))
            yield field("tokens", timeline.tokens_text(turn.tokens))
            yield field("model", turn.model or "not recorded")
            if turn.first_byte_ms is not None:
                yield field("time", f"first byte after {duration_text(turn.first_byte_ms)}")
        elif call := step.call:
            verdict = self.verdict(item) if self._used_catalog else None
            yield from _call_rows(step.run, call, verdict, text_rows)
        else:
            yield from text_rows(timeline.whole_texts(step.run, [step.event])[0])


def _figures(took_ms: float | None, amount: str) -> Text:
    return styled.muted(f"{'' if took_ms is None else duration_text(took_ms):>8}{amount:>10}")


def _key(step: Item) -> Hashable:
    if isinstance(step, Step):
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
            styled.word(call.result),
            took,
            styled.muted(f"  {call.name}, call {call.seq}, id {call.id}"),
        ),
    )
    if verdict and verdict.today in TODAY_WORDS:
        words = f"It {TODAY_WORDS[verdict.today]}", styled.WORDS[verdict.today]
        yield field("today", styled.line(words, f": {verdict.reason}" if verdict.reason else ""))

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
