"""Sorts requests into conversations. A request that extends one is that run's next turn."""

import re
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from shelfscope.base.sequences import Incremental
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.response import Response
from shelfscope.runs.draft import Draft
from shelfscope.runs.model import Answerer, EventKind, Turn
from shelfscope.runs.threads.families import link_by_results, link_new, quotes
from shelfscope.runs.threads.outline import Outline, Reply, Setup, Totals, is_spoken, key_of
from shelfscope.runs.threads.thread import Thread
from shelfscope.runs.threads.trials import TrialThreads

# Only this many of the latest conversations are searched for a link that is not an exact prefix.
_RECENT = 64
_ANNOUNCES_SUMMARY = re.compile(
    r"(?is)\A\W*summary\b|\bsummary of (the|our) .{0,20}(conversation|session|work)"
    r"|\b(conversation|session) summary\b|continued from a previous conversation"
)


@dataclass(eq=False)
class _Point:
    """A turn that a later request may continue."""

    thread: Thread
    # Its number in its run, and how many answers the run had once it was over.
    turn: int
    answers: int
    reply: Reply
    setup: Setup
    is_continued: bool = False

    @property
    def is_passed(self) -> bool:
        """Whether its conversation has gone on since, so that to continue here is to rewind it."""
        later_answers = self.thread.answers - self.answers
        # A host asks for suggestions and summaries on top of its conversation, and then goes on
        # as if it had not. One such answer is no rewind.
        return later_answers > (1 if self.thread.run.host else 0)


class Threads:
    """The conversations of one file. `new_run` makes the run for each that starts.

    With `owns_history`, the messages that a conversation's first request repeats are part of its
    run. That suits a log, which may hold only the last request.
    """

    def __init__(self, new_run: Callable[[], Draft], owns_history: bool = False) -> None:
        self._new_run = new_run
        self.owns_history = owns_history
        self._totals: Incremental[Block, Totals] = Incremental()
        # The latest conversation comes first.
        self._recent: deque[Thread] = deque(maxlen=_RECENT)
        # Every turn so far, by the digest of its request and by the id of its response.
        self._by_digest: dict[int, list[_Point]] = defaultdict(list)
        self._by_response: dict[str, _Point] = {}
        # The threads that the provider holds as a conversation, by that conversation's id.
        self._by_conversation: dict[str, Thread] = {}
        self._trials = TrialThreads(self.start)

    def start(self, request: Request) -> Thread:
        """A new thread, to which `request` is yet to be added."""
        return Thread(self._new_run(), Outline(request, self._totals), self.owns_history)

    def add(
        self,
        turn: Turn,
        request: Request,
        response: Response | None,
        session: str = "",
        known: Thread | None = None,
    ) -> Thread:
        """Add a request to the conversation that it continues, or to a new one.

        `session` is the client's own id for its process. Give `known` if the record itself says
        which conversation it is. `response` is None if it was not recorded.
        """
        outline = Outline(request, self._totals)
        if turn.answered_by == Answerer.TRIAL:
            trial = self._trials.thread_for(request, session)
            trial.add(turn, outline, response)
            return trial
        thread = known or self._continued_by(outline, turn.line)
        if thread is None:
            thread = Thread(self._new_run(), outline, self.owns_history)
            thread.run.session = session
            link_new(thread, self._recent)
        thread.run.session = session
        link_by_results(thread, outline, self._recent)
        thread.add(turn, outline, response)
        number = len(thread.run.turns) - 1
        point = _Point(thread, number, thread.answers, thread.reply, outline.setup)
        self._by_digest[outline.total.digest].append(point)
        if response and response.id:
            self._by_response[response.id] = point
        if request.conversation:
            self._by_conversation[request.conversation] = thread
        if thread in self._recent:
            self._recent.remove(thread)
        self._recent.appendleft(thread)
        return thread

    def _continued_by(self, outline: Outline, line: int) -> Thread | None:
        """The conversation that a request continues, which may be a new fork of one."""
        named = self._by_response.get(outline.request.previous_response_id or "")
        if named:
            return self._fork(named, outline) if named.is_passed else named.thread
        if conversation := outline.request.conversation:
            if conversation in self._by_conversation:
                return self._by_conversation[conversation]
            if next(outline.reply_starts(), None) is None:
                return None
        point = self._by_prefix(outline)
        if point and not point.is_passed:
            return point.thread
        # The history is no plain extension. It may have been edited, trimmed or summarised.
        thread = self._by_last_reply(outline, point) or self._by_summary(outline, point)
        if thread:
            before, now = thread.latest.total, outline.total
            if now.spoken < before.spoken and not now.gaps:
                text = f"{before.spoken} blocks became {now.spoken}"
                thread.run.add_text(EventKind.COMPACTION, line, text)
            return thread
        if point and outline.total.gaps > point.thread.latest.total.gaps:
            # It differs from its conversation only by what a damaged line held.
            return point.thread
        if point:
            return self._fork(point, outline)
        return self._by_gap(outline)

    def _fork(self, point: _Point, outline: Outline) -> Thread:
        run, parent = self._new_run(), point.thread.run
        run.parent = parent.id
        run.is_fork = True
        run.forked_at = point.turn + 1
        run.about = parent.about
        run.asks = parent.asks.copy()
        return Thread(run, outline)

    def _by_prefix(self, outline: Outline) -> _Point | None:
        """The longest earlier request that this one repeats, and then answers or retries."""
        for index in reversed(range(len(outline.history))):
            points = self._by_digest.get(outline.totals[index].digest)
            if not points or not is_spoken(outline.history[index]):
                continue
            reply = Reply.starting(outline.blocks_from(index + 1))
            following = next(outline.blocks_from(index + 1), None)
            is_answered = reply or (following and following.kind is BlockKind.GAP)
            if not is_answered:
                # Only a retry repeats a request without its answer.
                unanswered = (p for p in points if not (p.reply or p.is_continued))
                points = [point for point in unanswered if point.setup == outline.setup]
            if points:
                best = max(
                    reversed(points),
                    key=lambda point: (
                        point.reply.words == reply.words,
                        point.setup.is_like(outline.setup),
                        not point.is_continued,
                    ),
                )
                best.is_continued = True
                return best
        return None

    def _by_last_reply(self, outline: Outline, point: _Point | None) -> Thread | None:
        """For a history that was edited or trimmed, but still has the model's last message.

        `point` is the earlier turn that it would otherwise be a fork from.
        """
        # A request for a summary may have been the last, so look a little further back too.
        for start in islice(outline.reply_starts(), 2):
            reply = Reply.starting(outline.blocks_from(start))
            before = next(filter(is_spoken, reversed(outline.history[:start])), None)
            fitting = [
                thread
                for thread in self._recent
                if _may_have_said(thread, reply, before)
                # A rewound history is no longer, and may end in a like message by chance.
                if not point or reply.is_distinct or _is_longer(outline, thread)
            ]
            # A window of the last few messages may begin with the model's.
            is_window = before is None and not point
            if len(fitting) == 1 and (
                reply.is_distinct or (is_window and _may_be_window(outline, fitting[0]))
            ):
                return fitting[0]
            keys = outline.keys() if fitting else set()
            fitting = [t for t in fitting if reply.is_distinct or _last_key(t) in keys]
            if fitting:
                return max(fitting, key=lambda thread: len(thread.latest.keys() & keys))
        return None

    def _by_summary(self, outline: Outline, point: _Point | None) -> Thread | None:
        """The same agent with a shorter history, which has a summary in place of the old one."""
        longer = [
            thread
            for thread in self._recent
            if thread.setup.is_like(outline.setup)
            and thread.latest.total.spoken > outline.total.spoken
        ]
        if not longer:
            return None
        opening = list(islice(filter(is_spoken, outline.history), 8))
        # What a rewound history merely repeats is no summary of it.
        repeated = point.thread.latest.keys() if point else set()
        texts = [block.text for block in opening if key_of(block) not in repeated]
        for source in islice(self._recent, 4):
            said = "\n".join(b.text for b in source.answer if b.kind is BlockKind.TEXT)
            lines = sorted(re.split(r"\n|</?\w+>", said), key=len)[-5:]
            if any(quotes(text, line) for line in lines for text in texts):
                return source if source in longer else longer[0]
        is_announced = any(_ANNOUNCES_SUMMARY.search(text[:400]) for text in texts)
        return longer[0] if is_announced else None

    def _by_gap(self, outline: Outline) -> Thread | None:
        """For a request that lost its start to a damaged line: a conversation that it overlaps."""
        if not outline.total.gaps:
            return None
        keys = outline.keys()
        return next((t for t in self._recent if not keys.isdisjoint(t.latest.keys())), None)


def _may_have_said(thread: Thread, reply: Reply, before: Block | None) -> bool:
    """Whether `reply`, which follows the block `before`, can be the thread's last answer."""
    if thread.is_response_known:
        return bool(reply) and reply.words == thread.reply.words
    return before is not None and key_of(before) == _last_key(thread)


def _may_be_window(outline: Outline, thread: Thread) -> bool:
    """Whether a history that begins with a short answer may be the end of this conversation.

    It is not if the conversation began the same way, as those with a fixed greeting do.
    """
    first = next(filter(is_spoken, thread.latest.history), None)
    begins_alike = first is not None and key_of(first) == key_of(outline.history[0])
    return not begins_alike and (not outline.system or thread.setup.is_like(outline.setup))


def _is_longer(outline: Outline, thread: Thread) -> bool:
    return outline.total.spoken > thread.latest.total.spoken


def _last_key(thread: Thread) -> int | None:
    """The key of the last spoken block in a thread's latest request."""
    return next(map(key_of, filter(is_spoken, reversed(thread.latest.history))), None)
