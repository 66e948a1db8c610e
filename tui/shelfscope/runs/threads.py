"""Sorts requests into conversations, by what each one continues."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import NamedTuple

from shelfscope.base.jsontext import record_of
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.response import Response
from shelfscope.runs.conversation import Conversation
from shelfscope.runs.draft import parsed_arguments, plain_words
from shelfscope.runs.model import EventKind, Turn

# Only this many of the latest conversations are searched for a link that is not an exact prefix.
_RECENT = 64
# Shorter text than this could be in two conversations by chance.
_SHORTEST_QUOTE = 12
_ANNOUNCES_SUMMARY = re.compile(
    r"(?is)\A\W*summary\b|\bsummary of (the|our) .{0,20}(conversation|session|work)"
    r"|\b(conversation|session) summary\b|continued from a previous conversation"
)


def _key(block: Block) -> int:
    """Clients rewrite a call's arguments when they send it back, so only its name is compared."""
    return hash(
        (block.role, block.tool if block.kind is BlockKind.TOOL_CALL else block.text.strip())
    )


def _spoken(blocks: Iterable[Block]) -> list[Block]:
    """The conversation, without the system prompt and the reasoning, which clients change."""
    return [b for b in blocks if b.role != "system" and b.kind is not BlockKind.REASONING]


def _reply_key(blocks: Iterable[Block]) -> tuple[str, ...]:
    """What identifies the model's message at the start of `blocks`."""
    own = list(takewhile(lambda block: block.role == "assistant", blocks))
    calls = tuple(b.call_id or b.tool for b in own if b.kind is BlockKind.TOOL_CALL)
    return calls or tuple(filter(None, ["".join(block.text for block in own).strip()]))


class _Setup(NamedTuple):
    """What tells one agent from another: hashes of its system prompt and of its tools' names."""

    system: int
    tools: int | None

    @classmethod
    def of(cls, request: Request) -> "_Setup":
        opening = takewhile(lambda block: block.role == "system", request.blocks)
        names = frozenset(tool.name for tool in request.tools if not tool.is_deferred)
        return cls(hash(tuple(block.text for block in opening)), hash(names) if names else None)

    def is_like(self, other: "_Setup") -> bool:
        return self.system == other.system or (self.tools is not None and self.tools == other.tools)


@dataclass(eq=False)
class Thread:
    """One conversation, and what is needed to recognise its next request."""

    conversation: Conversation
    setup: _Setup
    opening: str
    session: str
    keys: list[int] = field(default_factory=list)
    reply: Sequence[Block] = ()


@dataclass(eq=False)
class _Point:
    """A request that a later one may continue."""

    thread: Thread
    reply: tuple[str, ...]
    setup: _Setup
    is_continued: bool = False


class Threads:
    """`start` makes the Conversation for a request that continues none."""

    def __init__(self, start: Callable[[Turn], Conversation]) -> None:
        self._start = start
        self._recent: deque[Thread] = deque(maxlen=_RECENT)
        self._points: dict[int, list[_Point]] = defaultdict(list)
        self._by_response: dict[str, Thread] = {}

    def start(self, turn: Turn, request: Request, session: str = "") -> Thread:
        """A new thread, to which `request` is yet to be added."""
        opening = "\n".join(block.text for block in request.blocks if block.role == "user")
        return Thread(self._start(turn), _Setup.of(request), opening[-20_000:], session)

    def add(
        self,
        turn: Turn,
        request: Request,
        response: Response | None,
        session: str = "",
        known: Thread | None = None,
    ) -> Thread:
        """`session` is the client's own id for its process. `known` overrides the search."""
        blocks, setup = _spoken(request.blocks), _Setup.of(request)
        keys = list(map(_key, blocks))
        prefixes = list(accumulate(keys, lambda before, key: hash((before, key)), initial=0))
        thread = known or self._by_response.get(request.previous_response_id or "")
        thread = thread or self._by_prefix(blocks, prefixes, setup)
        if thread is None:
            thread = self._by_last_reply(blocks, keys) or self._by_summary(blocks, setup)
            if thread and len(keys) < len(thread.keys):
                text = f"{len(thread.keys)} blocks became {len(keys)}"
                thread.conversation.run.add_text(EventKind.COMPACTION, turn.line, text)
        if thread is None:
            thread = self.start(turn, request, session)
            self._link_new(thread)
        self._link_by_results(thread, blocks)
        thread.conversation.add(turn, request, response)
        answer = _spoken(response.blocks) if response and not response.error else []
        thread.keys, thread.reply = keys, answer
        self._points[prefixes[-1]].append(_Point(thread, _reply_key(answer), setup))
        if response and response.id:
            self._by_response[response.id] = thread
        if thread in self._recent:
            self._recent.remove(thread)
        self._recent.appendleft(thread)
        return thread

    def _by_prefix(
        self, blocks: Sequence[Block], prefixes: Sequence[int], setup: _Setup
    ) -> Thread | None:
        """The longest earlier request that this one repeats, and then answers or retries."""
        for length in range(len(blocks), 0, -1):
            if prefixes[length] not in self._points:
                continue
            reply = _reply_key(blocks[length:])
            fitting = [
                point
                for point in self._points[prefixes[length]]
                if reply or not (point.reply or point.is_continued or point.setup != setup)
            ]
            if fitting:
                best = max(
                    reversed(fitting),
                    key=lambda p: (p.reply == reply, p.setup.is_like(setup), not p.is_continued),
                )
                best.is_continued = True
                return best.thread
        return None

    def _by_last_reply(self, blocks: Sequence[Block], keys: Sequence[int]) -> Thread | None:
        """For a history that was edited or trimmed, but still has the model's last message."""
        starts = [
            n
            for n, block in enumerate(blocks)
            if block.role == "assistant" and (n == 0 or blocks[n - 1].role != "assistant")
        ]
        # A request for a summary may have been the last, so look a little further back too.
        for start in starts[:-3:-1]:
            reply = _reply_key(blocks[start:])
            is_distinct = bool(blocks[start].call_id) or len("".join(reply)) >= 40
            fitting = [
                thread
                for thread in self._recent
                if reply == _reply_key(thread.reply)
                and (is_distinct or not {*thread.keys[-1:]}.isdisjoint(keys))
            ]
            if fitting:
                return max(fitting, key=lambda thread: len({*thread.keys}.intersection(keys)))
        return None

    def _by_summary(self, blocks: Sequence[Block], setup: _Setup) -> Thread | None:
        """The same agent with a shorter history, which has a summary in place of the old one."""
        opening = [block.text for block in blocks[:8]]
        longer = [t for t in self._recent if t.setup.is_like(setup) and len(t.keys) > len(blocks)]
        for source in list(self._recent)[:4]:
            said = "\n".join(b.text for b in source.reply if b.kind is BlockKind.TEXT)
            lines = sorted(re.split(r"\n|</?\w+>", said), key=len)[-5:]
            if longer and any(_quotes(text, line) for line in lines for text in opening):
                return source if source in longer else longer[0]
        is_announced = any(_ANNOUNCES_SUMMARY.search(text[:400]) for text in opening)
        return longer[0] if longer and is_announced else None

    def _link_new(self, thread: Thread) -> None:
        """A sub-agent's task is an argument of an open call. A side request has no tools."""
        for other in self._recent:
            run = other.conversation.run
            taken = {t.conversation.run.parent_call for t in self._recent}
            calls = [block for block in other.reply if block.kind is BlockKind.TOOL_CALL]
            for block, call in zip(calls, run.calls[-len(calls) :], strict=False):
                tasks = record_of(parsed_arguments(block.arguments)).values()
                is_task = any(
                    isinstance(task, str)
                    and (_quotes(thread.opening, task) or thread.opening.strip() == task)
                    for task in tasks
                )
                if is_task and call.id not in taken and thread.opening != other.opening:
                    thread.conversation.run.parent = run.id
                    thread.conversation.run.parent_call = call.id
                    return
        for other in self._recent:
            for side, main in ((thread, other), (other, thread)):
                run = side.conversation.run
                if run.parent is None and _is_side_request(side, main):
                    run.parent = main.conversation.run.id
                    run.is_side_request = True
                    run.about = f"side request: {plain_words(side.opening)}"

    def _link_by_results(self, thread: Thread, blocks: Sequence[Block]) -> None:
        """A conversation that ran during a call, and whose answer is its result, is its child."""
        run = thread.conversation.run
        results = list(takewhile(lambda block: block.role != "assistant", reversed(blocks)))
        for other in (
            takewhile(lambda other: other is not thread, self._recent) if run.turns else ()
        ):
            child, answer = other.conversation.run, "".join(block.text for block in other.reply)
            if child.turns[0].line > run.turns[-1].line and not child.parent_call:
                for result in results:
                    if result.call_id and _quotes(result.text, answer):
                        child.parent = run.id
                        child.parent_call = result.call_id
                        child.is_side_request = False


def _quotes(text: str, quote: str) -> bool:
    return len(quote.strip()) >= _SHORTEST_QUOTE and quote.strip() in text


def _is_side_request(side: Thread, main: Thread) -> bool:
    """Such as for a title: one request with another system prompt and no tools."""
    side_run, main_run = side.conversation.run, main.conversation.run
    if side.setup.tools is not None or side.setup.is_like(main.setup) or len(side_run.turns) > 1:
        return False
    if main_run.parent or (main.setup.tools is None and len(main_run.turns) < 2):
        return False
    if side.session and main.session:
        return side.session == main.session
    asked = plain_words(main.opening.strip().rpartition("\n")[2]).removesuffix("…")
    return bool(asked) and asked in " ".join(side.opening.split())
