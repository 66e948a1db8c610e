"""Traces each text of a recording when it is first seen, and says so as `Sources`."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.analysis.edits.program_files import CODE, program_files
from shelfscope.analysis.edits.texts import (
    parts_by_text,
    sent_text,
    shape_of,
    sources_named,
    spans_of,
    stored_path,
    texts_of,
)
from shelfscope.analysis.edits.tracing import is_editable, trace_request
from shelfscope.analysis.edits.versions import Versions, modified_ms
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.blame.candidates import forget_searches
from shelfscope.prompts.context import Part
from shelfscope.prompts.request import Block, Request
from shelfscope.runs.recordings.sources import Sources, Trace

# The texts of many requests share one search of the folder, up to this many characters.
_BATCH_SIZE = 200_000


class _Waiting(NamedTuple):
    """The standing prompt of a request, or its new messages, which have yet to be traced."""

    request: Request
    host: str
    time_ms: float


class _Traced(NamedTuple):
    """The last trace of a shape: its text, how much of that had a source, and the files' times."""

    text: str
    covered: int
    files: dict[str, float]

    @property
    def is_stale(self) -> bool:
        return any(modified_ms(path) != then for path, then in self.files.items())


class Tracer:
    """Takes requests in the order of the recording. `started_ms` is when the command started."""

    def __init__(
        self, host_env: HostEnvironment, command: Sequence[str], started_ms: float
    ) -> None:
        self._host_env, self._started_ms = host_env, started_ms
        self._versions = Versions(host_env.folder)
        self._program = program_files(command, host_env.folder)
        self._traced: dict[str, _Traced] = {}
        self._standing: deque[_Waiting] = deque()
        self._messages: deque[_Waiting] = deque()
        self._last_standing = Request()
        self._seen_shapes: set[str] = set()
        self._seen_messages: dict[str, set[str]] = defaultdict(set)
        self._new = Sources()
        self._keep_program(0)

    @property
    def has_prompts(self) -> bool:
        """Whether a system prompt or a tool is waiting. Those are traced before any message."""
        return bool(self._standing)

    @property
    def has_work(self) -> bool:
        return bool(self._standing or self._messages)

    def add(self, request: Request, host: str, time_ms: float) -> None:
        """Note what is new in a request. It searches nothing."""
        self._keep_program(time_ms)
        system, said = [], []
        for block in request.blocks:
            if block.role == "system":
                system.append(block)
            elif block.role != "assistant" and block.text not in self._seen_messages[block.role]:
                self._seen_messages[block.role].add(block.text)
                said.append(block)
        standing = request._replace(blocks=tuple(system))
        if standing != self._last_standing and self._is_new(standing):
            self._standing.append(_Waiting(standing, host, time_ms))
        self._last_standing = standing
        messages = Request(tuple(said), model=request.model)
        if self._is_new(messages):
            self._messages.append(_Waiting(messages, host, time_ms))

    def _is_new(self, request: Request) -> bool:
        """Whether it has a new shape of text, or a text that changed after its file did."""
        is_new = False
        for text in texts_of(request):
            shape = shape_of(text)
            before = self._traced.get(shape)
            is_edited = before is not None and before.text != text.text and before.is_stale
            is_new = is_new or is_edited or shape not in self._seen_shapes
            self._seen_shapes.add(shape)
        return is_new

    def _keep_program(self, time_ms: float) -> None:
        for path in list(self._program):
            modified = modified_ms(path)
            if not path.endswith(CODE) and modified >= self._started_ms:
                # The program itself may write such a file. If it is in the prompt, it is traced.
                self._program.remove(path)
                self._new.outputs.append(stored_path(path, self._host_env.folder))
            elif modified <= time_ms or not time_ms:
                self._versions.id_of(path, time_ms, self._new, is_program=True)

    def take_new(self) -> Sources:
        """What has been learnt since this was last called."""
        new, self._new = self._new, Sources()
        return new

    def trace_some(self) -> None:
        """Trace the first batch of what is waiting, with one search of the folder."""
        batch = _take_batch(self._standing or self._messages)
        first = batch[0]
        timed: list[tuple[Block, float]] = [
            (block, each.time_ms) for each in batch for block in each.request.blocks
        ]
        request = first.request._replace(blocks=tuple(block for block, _ in timed))
        forget_searches()
        texts = texts_of(request)
        parts = trace_request(request, first.host, self._host_env.afresh())
        for text, own in zip(texts, parts_by_text(texts, parts), strict=True):
            time_ms = first.time_ms if text.block is None else timed[text.block][1]
            self._keep_trace(text, own, first.host, time_ms)
        sent = sent_text(texts)
        for path in {*self._program, *(path for part in parts for path in sources_named(part))}:
            self._versions.add_sent_text(path, sent, self._new)

    def _keep_trace(self, text: Part, parts: Sequence[Part], host: str, time_ms: float) -> None:
        shape = shape_of(text)
        covered = sum(len(part.text.split()) for part in parts if part.source)
        before = self._traced.get(shape)
        # An agent that has not read its edited file again still sends the old version's text.
        if before and (before.text == text.text or covered < before.covered or not before.is_stale):
            return
        files = {path for part in parts if is_editable(part, host) for path in sources_named(part)}
        ids = {
            path: self._versions.id_of(path, time_ms, self._new, path in self._program)
            for path in sorted(files)
        }
        self._traced[shape] = _Traced(text.text, covered, {p: modified_ms(p) for p in files})
        is_plain = len(parts) == 1 and parts[0] == text
        spans = () if is_plain else spans_of(parts, self._host_env.folder, ids)
        self._new.traces.append(Trace(shape, time_ms if before else 0, spans))


def _take_batch(waiting: deque[_Waiting]) -> list[_Waiting]:
    """The first of `waiting`, and those after it that differ from it only in their blocks."""
    batch = [waiting.popleft()]
    rest = batch[0].request._replace(blocks=())
    size = 0
    # A host's rules expect each file and each list once in a request.
    while waiting and not batch[0].host and not waiting[0].host:
        size += sum(len(block.text) for block in batch[-1].request.blocks)
        if size > _BATCH_SIZE or waiting[0].request._replace(blocks=()) != rest:
            break
        batch.append(waiting.popleft())
    return batch
