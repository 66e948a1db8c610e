"""One conversation: its run, built from requests that each repeat the ones before."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import dropwhile, groupby, islice, takewhile

from msgspec.structs import replace

from shelfscope.base.findings import Finding
from shelfscope.base.sequences import shared_length
from shelfscope.base.text import size
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.runs.asks import ask_in
from shelfscope.runs.draft import Draft, InMemory, RecordedResult, parsed_arguments
from shelfscope.runs.failures import reads_as_failure
from shelfscope.runs.model import Answerer, CallResult, EventKind, Turn
from shelfscope.runs.threads.history_watch import RepeatWatch, SystemPromptWatch
from shelfscope.runs.threads.outline import Outline, Reply, is_spoken, key_of
from shelfscope.runs.threads.results import ResultWatch, result_key, with_tool_names

# How many of a history's last messages in the model's name are searched for its real answer.
_MOST_INSERTED = 4


def error_text(error: ProviderError) -> str:
    """The provider's whole message, after the status and the code if there are any."""
    status = str(error.status) if error.status >= 400 else ""
    lead = " ".join(dict.fromkeys(filter(None, (status, error.code))))
    return f"{lead}: {error.message}" if lead else error.message


def first_message(request: Request) -> str:
    """The user's last text before the model's first answer: a host puts its context before that."""
    opening = takewhile(lambda block: block.role in ("system", "user"), request.blocks)
    texts = [b.text for b in opening if b.role == "user" and b.kind is BlockKind.TEXT]
    # A command is followed by the text that it stands for, which the user did not write.
    commands = [text for text in texts if "<command-args>" in text]
    return next(filter(ask_in, [*commands, *reversed(texts)]), "")


class Thread:
    """One conversation. It adds to `run` only what is new in each request.

    `first` is the request that starts it, which is yet to be added. With `owns_history`, the
    messages that this request repeats are part of the run too.
    """

    def __init__(self, run: Draft, first: Outline, owns_history: bool = False) -> None:
        self.run = run
        self.setup = first.setup
        # The end of what the user said in the first request.
        self.opening = "\n".join(b.text for b in first.history if b.role == "user")[-20_000:]
        # The latest request, the spoken blocks of its response, and what identifies those.
        self.latest = first
        self.answer: Sequence[Block] = ()
        self.reply = Reply()
        # How many of its requests got an answer, and whether the latest response was recorded.
        self.answers = 0
        self.is_response_known = False
        # How many of the latest request's first blocks were in the request before it.
        self.repeated = 0
        self._owns_history = owns_history
        self._has_reply = False
        self._system_watch = SystemPromptWatch()
        self._repeat_watch = RepeatWatch()
        self._result_watch = ResultWatch(run)
        self._reported: set[tuple[str, tuple[str, ...]]] = set()

    def add(self, turn: Turn, outline: Outline, response: Response | None) -> None:
        """Add a request and its response. `turn` has the line and the times, and gains the rest."""
        request, answer = outline.request, response or Response()
        if not self.run.turns:
            self._add_asks(request)
        # The samples of a trial are variants of one request, and no conversation.
        if turn.answered_by != Answerer.TRIAL:
            turn = replace(
                turn,
                has_lost_system=self._system_watch.is_lost_in(outline),
                repeated_size=self._repeat_watch.repeated_size(outline),
            )
        self._add_blocks(with_tool_names(self._new_blocks(outline, turn), outline), turn, outline)
        self.repeated = self._count_repeated(outline)
        is_sized = not (outline.is_continuation or outline.total.gaps or self.run.summary_only)
        turn = replace(
            turn,
            model=request.model or answer.model or turn.model,
            tokens=answer.tokens,
            stop_reason=answer.stop_reason,
            max_tokens=request.max_tokens,
            is_refusal=answer.is_refusal,
            answering_model=answer.model,
            billing=answer.billing,
            has_cache_mark=outline.has_cache_mark(),
            cache_life=outline.cache_life(),
            sizes=outline.sizes() if is_sized else None,
            setup_hash=outline.setup_hash() if is_sized else 0,
        )
        self.run.add_turn(turn)
        self._add_blocks(answer.blocks, turn, outline)
        if answer.error:
            self.run.add_text(EventKind.ERROR, turn.line, error_text(answer.error))
        self._has_reply = bool(answer.blocks)
        self.latest = outline
        self.answer = [] if answer.error else list(filter(is_spoken, answer.blocks))
        self.reply = Reply.starting(self.answer)
        self.answers += bool(self.reply)
        self.is_response_known = response is not None
        ids = Counter(call.call_id for call in answer.calls)
        self._result_watch.shared_ids.update(call_id for call_id in ids if ids[call_id] > 1)
        if not answer.error:
            self._repeat_watch.note_answer(outline, self.answer, turn.repeated_size)

    def _add_asks(self, request: Request) -> None:
        """Take the user's messages in the run's first request, the likeliest title first."""
        texts = [b.text for b in request.blocks if b.role == "user" and b.kind is BlockKind.TEXT]
        for text in (first_message(request), *texts):
            self.run.add_ask(text)
        if len(texts) > 1:
            # The messages before the last may all be examples.
            self.run.add_ask(texts[-1], is_needed=True)

    def _count_repeated(self, outline: Outline) -> int:
        before, now = self.latest.request, outline.request
        if not self.run.turns or (before.model, before.settings) != (now.model, now.settings):
            return 0
        return len(outline.system) + shared_length(self.latest.history, outline.history)

    def report(self, findings: Iterable[Finding]) -> None:
        """Add findings. A fault in the history is in every later request, and counts once."""
        for finding in findings:
            if finding.code == "orphan-result" and self._result_watch.explains(finding.subject):
                continue
            if (finding.code, finding.subject) not in self._reported:
                self._reported.add((finding.code, finding.subject))
                self.run.problems.append(finding)

    def _new_blocks(self, outline: Outline, turn: Turn) -> list[Block]:
        """What the run does not have yet: usually all that follows the model's last message."""
        tail = _tail(outline)
        if not self.run.turns:
            return _said(outline.history) if self._owns_history else tail
        if self._has_reply:
            repeats_more = turn.repeated_size > self.run.turns[-1].repeated_size
            return tail if repeats_more else self._after_own_answer(outline) or tail
        old_tail = _tail(self.latest)
        if outline.total.said - len(tail) == self.latest.total.said - len(old_tail):
            # It is a retry, perhaps with a message added.
            is_repeated = [b.content for b in tail[: len(old_tail)]] == [
                b.content for b in old_tail
            ]
            return tail[len(old_tail) :] if is_repeated else tail
        # The last response was not recorded, but this request repeats it.
        return _said(outline.blocks_from(next(outline.reply_starts(), 0)))

    def _after_own_answer(self, outline: Outline) -> list[Block]:
        """All that follows the model's last answer, if the request plainly has that answer.

        A framework may put a message of its own in the model's name after a call's result.
        """
        start = None if outline.is_continuation else outline.end_of(self.latest)
        if start is None and self.reply.is_distinct:
            recent = islice(outline.reply_starts(), _MOST_INSERTED)
            own = (n for n in recent if Reply.starting(outline.blocks_from(n)) == self.reply)
            start = next(own, None)
        if start is None or not Reply.starting(outline.blocks_from(start)):
            return []
        after = dropwhile(lambda b: b.role == "assistant", _said(outline.blocks_from(start)))
        # A client may put results between the answer's blocks, and a provider's tool does too.
        own_keys = {key_of(block) for block in self.answer if not block.call_id}
        own_results = {b.call_id for b in self.answer if b.role == "tool" and b.call_id}

        def is_new(block: Block) -> bool:
            if block.role == "tool":
                return block.call_id not in own_results and key_of(block) not in own_keys
            is_known = block.call_id in self.run.call_index or key_of(block) in own_keys
            return is_spoken(block) and not is_known

        return list(filter(is_new, after))

    def _add_blocks(self, blocks: Iterable[Block], turn: Turn, outline: Outline) -> None:
        run = self.run
        for result, group in groupby(blocks, result_key):
            if result is not None:
                self._add_result(list(group), turn, outline)
                continue
            for block in group:
                if block.kind is BlockKind.GAP:
                    continue
                if block.kind is BlockKind.TOOL_CALL and self._is_known(block):
                    continue
                if block.kind is BlockKind.TOOL_CALL:
                    args = parsed_arguments(block.arguments)
                    name = block.call_id or f"call-{len(run.calls)}"
                    time_ms = turn.time_ms and turn.time_ms + (turn.duration_ms or 0)
                    run.add_call(name, block.tool, args, InMemory(args), turn.line, time_ms)
                    if block.is_hosted:
                        outcome = CallResult.FAILED if block.is_error else CallResult.OK
                        run.calls[-1] = replace(run.calls[-1], is_hosted=True, result=outcome)
                elif block.kind is BlockKind.REASONING:
                    run.add_text(EventKind.REASONING, turn.line, block.text)
                else:
                    kind = EventKind.ASSISTANT if block.role == "assistant" else EventKind.USER
                    run.add_text(kind, turn.line, block.text)

    def _is_known(self, call: Block) -> bool:
        """Whether the run has this call already, as a trace may tell of it in the tool's span."""
        seq = self.run.call_index.get(call.call_id)
        return seq is not None and self.run.calls[seq].turn == len(self.run.turns) - 1

    def _add_result(self, blocks: Sequence[Block], turn: Turn, outline: Outline) -> None:
        run, first = self.run, blocks[0]
        call_id, text = first.call_id, "\n".join(block.text for block in blocks)
        if call_id not in run.call_index:
            # Gemini's calls may have no id, and a client may make one up or rewrite it.
            waiting = (c.id for c in run.calls[-64:] if c.name == first.tool and not c.answered)
            call_id = next(waiting, call_id)
        known = run.calls[run.call_index[call_id]] if call_id in run.call_index else None
        if known is None:
            # The request's own findings cover a result that has no call.
            if turn.answered_by != Answerer.TRIAL:
                is_retry = not self._has_reply
                self._result_watch.note_unmatched(first.tool, text, turn.line, outline, is_retry)
            return
        if turn.answered_by != Answerer.TRIAL and not known.is_hosted:
            self._result_watch.note(known.seq, text, turn.line)
        has_failed = first.is_error or known.failed or reads_as_failure(text, known, run.host)
        outcome = CallResult.FAILED if has_failed else CallResult.OK
        # Unless it is known when the answer ended, the time between two turns has a model's in it.
        is_timed = known.turn >= 0 and run.turns[known.turn].duration_ms is not None
        time_ms = turn.time_ms if is_timed else None
        result = RecordedResult(InMemory(text), turn.line, outcome, size(text), time_ms)
        run.add_result(call_id, replace(result, took_ms=known.took_ms))


def _said(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if block.role != "system"]


def _tail(outline: Outline) -> list[Block]:
    """The blocks after the model's last message."""
    backwards = takewhile(lambda block: block.role != "assistant", reversed(outline.history))
    return _said(backwards)[::-1]
