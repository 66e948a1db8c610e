"""What threading needs to know of a request, worked out only for the blocks that are new."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from shelfscope.base.sequences import Incremental
from shelfscope.base.text import size
from shelfscope.prompts.output_schema import output_schema
from shelfscope.prompts.request import Block, BlockKind, Request

_CACHE_LIFETIMES = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43_200, "24h": 86_400}


def is_spoken(block: Block) -> bool:
    """Whether a block identifies a conversation. Clients change system text and reasoning."""
    return block.role != "system" and block.kind is not BlockKind.REASONING


def key_of(block: Block) -> int:
    """A hash that a block keeps when a client sends it back. A call's arguments get rewritten."""
    if block.kind is BlockKind.GAP:
        return hash(block.data)
    is_call = block.kind is BlockKind.TOOL_CALL
    return hash((block.role, block.tool if is_call else block.text.strip()))


class Reply(NamedTuple):
    """What identifies one message of the model's: its calls, or else its text. Falsy if empty."""

    words: tuple[str, ...] = ()
    # Whether two conversations are unlikely to have it by chance.
    is_distinct: bool = False

    def __bool__(self) -> bool:
        return bool(self.words)

    @classmethod
    def starting(cls, blocks: Iterable[Block]) -> "Reply":
        """The model's message at the start of `blocks`."""
        own = list(takewhile(lambda block: block.role == "assistant", filter(is_spoken, blocks)))
        calls = [block for block in own if block.kind is BlockKind.TOOL_CALL]
        if calls:
            return cls(tuple(call.call_id or call.tool for call in calls), bool(calls[0].call_id))
        text = "".join(block.text for block in own).strip()
        return cls((text,), len(text) >= 40) if text else cls()


class Setup(NamedTuple):
    """What tells one agent from another: hashes of its system prompt and of its tools' names."""

    system: int
    tools: int | None

    def is_like(self, other: "Setup") -> bool:
        return self.system == other.system or (self.tools is not None and self.tools == other.tools)


class Totals(NamedTuple):
    """Running totals over a request's blocks."""

    # A hash of all the spoken blocks so far, and their number.
    digest: int = 0
    spoken: int = 0
    # The number of blocks that are not system text.
    said: int = 0
    gaps: int = 0
    system_size: int = 0
    message_size: int = 0
    result_size: int = 0
    cache_marks: frozenset[str] = frozenset()
    # A hash of the system text among the messages.
    system_digest: int = 0

    def adding(self, block: Block) -> "Totals":
        length = size(block.text) + 4 * block.media_tokens
        is_counted, is_system = is_spoken(block), block.role == "system"
        return Totals(
            hash((self.digest, key_of(block))) if is_counted else self.digest,
            self.spoken + is_counted,
            self.said + (not is_system),
            self.gaps + (block.kind is BlockKind.GAP),
            self.system_size + (length if is_system else 0),
            self.message_size + (length if block.role in ("user", "assistant") else 0),
            self.result_size + (length if block.role == "tool" else 0),
            self.cache_marks | {block.cache_mark} if block.cache_mark else self.cache_marks,
            hash((self.system_digest, block.text)) if is_system else self.system_digest,
        )


class Outline:
    """A request, split into its opening system prompt and its history.

    `totals` has the running totals after each block of the history. `known` holds those of recent
    requests, so that a history which repeats one of them is not gone through again.
    """

    def __init__(self, request: Request, known: Incremental[Block, Totals]) -> None:
        self.request = request
        self.system = tuple(takewhile(lambda block: block.role == "system", request.blocks))
        self.history = request.blocks[len(self.system) :]
        self.totals = known.running(self.history, Totals.adding, Totals())
        self.total = self.totals[-1] if self.totals else Totals()
        names = frozenset(tool.name for tool in request.tools if not tool.is_deferred)
        system_texts = tuple(block.text for block in self.system)
        self.setup = Setup(hash(system_texts), hash(names) if names else None)

    @property
    def is_continuation(self) -> bool:
        """Whether the provider holds the conversation so far, and puts it before this request."""
        return bool(self.request.previous_response_id or self.request.conversation)

    def end_of(self, earlier: "Outline") -> int | None:
        """The index at which an earlier request's history ends in this one, if this extends it."""
        last = bisect_left(self.totals, earlier.total.spoken, key=lambda totals: totals.spoken)
        is_extended = last < len(self.totals) and self.totals[last].digest == earlier.total.digest
        return last + 1 if is_extended else None

    def blocks_from(self, start: int) -> Iterator[Block]:
        """The history from the index `start`, without copying it."""
        return map(self.history.__getitem__, range(start, len(self.history)))

    def reply_starts(self) -> Iterator[int]:
        """The index of each of the model's messages in the history, the last one first."""
        start = None
        for index in reversed(range(len(self.history))):
            block = self.history[index]
            if block.role == "assistant":
                start = index
            elif start is not None and block.role != "system":
                yield start
                start = None
        if start is not None:
            yield start

    def keys(self) -> set[int]:
        """The keys of all its spoken blocks."""
        return {key_of(block) for block in self.history if is_spoken(block)}

    def sizes(self) -> tuple[int, int, int, int]:
        """The sizes of its system prompt, its tools, its messages and its tools' results."""
        system = self.total.system_size + sum(size(block.text) for block in self.system)
        tools = sum(size(tool.text) for tool in self.request.tools if not tool.is_deferred)
        if schema := output_schema(self.request):
            tools += size(schema.text)
        return system, tools, self.total.message_size, self.total.result_size

    def setup_hash(self) -> int:
        """A hash of all its system text and of its tools' definitions."""
        tools = (tool.text for tool in self.request.tools)
        return hash((self.setup.system, self.total.system_digest, *tools))

    def has_cache_mark(self) -> bool:
        """Whether a block, a tool or the request as a whole is marked for caching."""
        marks = [block.cache_mark for block in self.system]
        marks += [tool.cache_mark for tool in self.request.tools]
        is_marked = bool(self.total.cache_marks) or any(marks)
        return is_marked or "cache_control" in self.request.settings

    def cache_life(self) -> int | None:
        """The shortest lifetime that the request asks for, in seconds."""
        marked: Sequence[str] = [
            *self.total.cache_marks,
            *(block.cache_mark for block in self.system),
            *(tool.cache_mark for tool in self.request.tools),
            str(self.request.settings.get("prompt_cache_retention")),
        ]
        lives = [_CACHE_LIFETIMES[name] for name in marked if name in _CACHE_LIFETIMES]
        return min(lives, default=None)
