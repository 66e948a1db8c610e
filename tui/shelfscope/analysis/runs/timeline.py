"""A run's events as text, for commands, the app and the HTML page."""

from collections.abc import Callable, Sequence

from shelfscope.analysis.runs.arguments import arguments_text
from shelfscope.base.jsontext import pretty
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip, count
from shelfscope.prompts.request import Block, BlockKind
from shelfscope.prompts.response import Tokens
from shelfscope.runs.draft import plain_words
from shelfscope.runs.model import Call, CallResult, Event, EventKind, Run, Turn, answer_text
from shelfscope.runs.stop_reasons import Stop, stop_of

_ROLES = {
    EventKind.USER: "user",
    EventKind.CONTEXT: "user",
    EventKind.SUMMARY: "user",
    EventKind.ASSISTANT: "assistant",
}
_ERRORS_START, _ERRORS_END = 80, 140
_STOP_LABELS = {
    Stop.OUTPUT_LIMIT: "cut off",
    Stop.CONTEXT_WINDOW: "cut off",
    Stop.REFUSED: "refused",
    Stop.FILTERED: "blocked",
    Stop.MALFORMED_CALL: "bad call",
}


def tokens_text(used: Tokens) -> str:
    """Such as "810 tokens in (0 cached), 46 out". The first count is all that was sent."""
    return f"{count(used.sent, 'token')} in ({used.cache_read:,} cached), {used.output:,} out"


def stop_label(turn: Turn) -> str:
    """A word or two for an answer that ended early, such as "cut off". Empty for any other."""
    stop = stop_of(turn)
    return _STOP_LABELS[stop] if stop else ""


def stop_text(turn: Turn) -> str:
    """Why a turn ended, such as "end_turn" or "cut off (length)". Empty if it is not recorded."""
    label, reason = stop_label(turn), clip(" ".join(turn.stop_reason.split()), 40)
    return f"{label} ({reason})" if label and reason else label or reason


def step_text(run: Run, event: Event) -> str:
    """One line for an event."""
    if event.kind is EventKind.TURN:
        turn = run.turns[event.turn]
        used = tokens_text(turn.tokens) if any(turn.tokens) else "no tokens recorded"
        return "; ".join(filter(None, (used, stop_text(turn))))
    if event.kind is EventKind.CALL:
        call = run.calls[event.at]
        return f"{call.name} {arguments_text(run.fetch([call.asked_at])[0], run.workspace)}"
    text = " ".join(event.text.split())
    if event.kind is EventKind.USER:
        return plain_words(event.text) or text
    if event.kind is EventKind.ERROR:
        return Redactor()(text)
    return text


def error_text(run: Run, call: Call) -> str:
    """The error of a failed or refused call, on one line. A long one is cut in the middle."""
    if call.result not in (CallResult.FAILED, CallResult.REFUSED):
        return ""
    (detail,) = run.details([call])
    text = " ".join(answer_text(detail.error or "").split())
    if len(text) > _ERRORS_START + _ERRORS_END:
        return f"{text[:_ERRORS_START]} … {text[-_ERRORS_END:]}"
    return text


def whole_texts(run: Run, events: Sequence[Event]) -> list[str]:
    """Each event's full text. For a call, that is its name, outcome, arguments and result."""
    calls = [run.calls[event.at] for event in events if event.kind is EventKind.CALL]
    details = zip(calls, run.details(calls), strict=True)
    others = iter(run.fetch([event.at for event in events if event.kind is not EventKind.CALL]))
    texts = []
    for event in events:
        if event.kind is EventKind.CALL:
            call, (args, answer, error) = next(details)
            texts.append(
                f"{call.name} {call.result} {pretty(args)} {answer_text(error or answer or '')}"
            )
        else:
            texts.append(answer_text(next(others) or ""))
    return texts


def search(run: Run, query: str, pause: Callable[[], None] = lambda: None) -> list[Event]:
    """The events that contain every word of `query`. `tool:NAME` matches only a call's name."""
    events, words = list(run.events), []
    for word in query.lower().split():
        if word.startswith("tool:"):
            events = [
                e
                for e in events
                if e.kind is EventKind.CALL and word[5:] in run.calls[e.at].name.lower()
            ]
        else:
            words.append(word)
    found: list[Event] = []
    for start in range(0, len(events), 256):
        pause()
        batch = events[start : start + 256]
        texts = whole_texts(run, batch) if words else [""] * len(batch)
        found += [
            e for e, text in zip(batch, texts, strict=True) if all(w in text.lower() for w in words)
        ]
    return found


class RebuiltConversation:
    """The conversation that each turn's request held, rebuilt from the timeline.

    It goes on from the turn that it was last asked for, so turns in order cost only what is new.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._blocks_by_event: dict[int, list[Block]] = {}
        self._turn = 0
        # The index of the next event to read, and the conversation before it.
        self._next = 0
        self._said: list[Block] = []

    def before(self, turn: int) -> list[Block]:
        """All that was said before the turn, since the last full compaction."""
        if turn < self._turn:
            self._next, self._said = 0, []
        events, unread = self._run.events, list[int]()
        for index in range(self._next, len(events)):
            event = events[index]
            if event.kind is EventKind.TURN and event.turn == turn:
                self._next = index
                break
            if event.kind is EventKind.COMPACTION and not event.is_microcompact:
                self._said, unread = [], []
            elif event.kind is EventKind.CALL or event.kind in _ROLES:
                unread.append(index)
        else:
            self._next = len(events)
        self._turn = turn
        for index in unread:
            if index not in self._blocks_by_event:
                self._blocks_by_event[index] = _blocks_of_event(self._run, events[index])
            self._said += self._blocks_by_event[index]
        return self._said.copy()


def _blocks_of_event(run: Run, event: Event) -> list[Block]:
    """A message as one block, or a call and its result as two."""
    if event.kind is not EventKind.CALL:
        return [Block(_ROLES[event.kind], answer_text(run.fetch([event.at])[0] or ""))]
    call = run.calls[event.at]
    args, answer, error = run.details([call])[0]
    asked = f"{call.name} {pretty(args, None)}"
    return [
        Block("assistant", asked, BlockKind.TOOL_CALL, call_id=call.id, tool=call.name),
        Block("tool", answer_text(error or answer or ""), BlockKind.TOOL_RESULT, call_id=call.id),
    ]
