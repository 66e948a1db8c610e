"""A run and its calls, wherever they were recorded."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

from msgspec import Struct

from shelfscope.base.errors import AxError, invalid
from shelfscope.base.findings import Finding
from shelfscope.base.jsontext import dig, pretty
from shelfscope.base.text import count
from shelfscope.catalog.entries import SkillPin
from shelfscope.catalog.keys import IdemKey
from shelfscope.catalog.values import ToolCall
from shelfscope.prompts.request import Request, SentTool
from shelfscope.prompts.response import Billing, Tokens
from shelfscope.runs.exchange import StoredExchange

if TYPE_CHECKING:
    from shelfscope.runs.recordings.sources import SourceMemory

STORE = "store"
RECORDING = "recording"
# The sources that are no one program's own.
ANY_AGENT = (RECORDING, "opentelemetry", "requests", "cassette", "langfuse")


class CallResult(StrEnum):
    """The outcome of a recorded call. A `refused` one was stopped by the user or a rule."""

    OK = "ok"
    FAILED = "failed"
    REFUSED = "refused"
    UNANSWERED = "unanswered"


class Answerer(StrEnum):
    """Who answered the requests. A `trial` is shelfscope's own, and `scripted` is a sample."""

    PROVIDER = "provider"
    STAND_IN = "stand-in"
    REPLAY = "replay"
    TRIAL = "trial"
    SCRIPTED = "scripted"


class EventKind(StrEnum):
    """The kinds of step in a timeline."""

    TURN = "turn"
    USER = "user"
    # Text that a host put in a user's message, such as a file of instructions. `text` names it.
    CONTEXT = "context"
    ASSISTANT = "assistant"
    REASONING = "reasoning"
    CALL = "call"
    HOOK = "hook"
    COMPACTION = "compaction"
    # The text that took the conversation's place in a compaction.
    SUMMARY = "summary"
    RESUME = "resume"
    INTERRUPT = "interrupt"
    # An error from the provider.
    ERROR = "error"


class Turn(Struct, frozen=True):
    """One request and its response. Every copy of it, in any file, has the same `id`.

    `request` is the number under which the run's `RunContents` keeps the request, if it does.
    `cache_life` is in seconds, if it is recorded.
    """

    id: str
    line: int
    time_ms: float | None = None
    model: str = ""
    tokens: Tokens = Tokens()
    request: int | None = None
    cache_life: int | None = None
    first_byte_ms: float | None = None
    duration_ms: float | None = None
    # The bytes of its system prompt, tools, messages and tool results, if the reader has them.
    sizes: tuple[int, int, int, int] | None = None
    # With `sizes`, a hash of its system text and its tools. It holds only within one process.
    setup_hash: int = 0
    answered_by: str = Answerer.PROVIDER
    # The provider's own word for why the answer ended, and the request's limit on its length.
    stop_reason: str = ""
    max_tokens: int | None = None
    # Whether the answer is marked as a refusal, which OpenAI does under an ordinary stop reason.
    is_refusal: bool = False
    # Whether the request has no system prompt, though the same agent had one in an earlier turn.
    has_lost_system: bool = False
    # About how many bytes of earlier messages the model is given a second time.
    repeated_size: int = 0
    # Whether the request asks for any of its prompt to be cached, if the reader has the request.
    has_cache_mark: bool | None = None
    # What its price depends on, if that is recorded: the model that the response names, the
    # address that served it, and the rest of the response's usage.
    answering_model: str = ""
    upstream: str = ""
    billing: Billing | None = None


class Event(NamedTuple):
    """A step of the timeline. `text` is a preview; `Run.fetch` gets the full text from `at`.

    `turn` is -1 before the first turn. For a call, `at` is its index among the run's calls.
    """

    kind: EventKind
    turn: int
    line: int
    text: str = ""
    at: Any = None
    # The size of the full text, in bytes.
    size: int = 0
    # Whether this is a compaction that clears old tool results, and keeps the messages.
    is_microcompact: bool = False


class RecordedRequest(NamedTuple):
    """A turn's request, as far as it was recorded."""

    request: Request
    # Names the parts that the record does not hold.
    missing: str = ""
    # Whether it has the list of skills that the model was given.
    has_listing: bool = True
    # A recording or a log also has the exchange itself, with its bodies.
    stored: StoredExchange | None = None

    @property
    def raw(self) -> bytes | None:
        """The body as it was sent, if the record holds it. It is joined anew on each use."""
        return self.stored.raw_request() if self.stored else None

    @property
    def path(self) -> str:
        """The path of the request's URL, if the record holds it."""
        return self.stored.exchange.path if self.stored else ""

    @property
    def headers(self) -> Mapping[str, str]:
        """The request's headers that were kept. None of them holds a credential."""
        return self.stored.exchange.headers if self.stored else {}


class Call(Struct, frozen=True, gc=False):
    """A tool call. `Run.details` fetches its arguments and result, at `asked_at` and `answered_at`.

    `reaches` is the tool, skill or agent that it opens, and `child` the run that it started.
    `size` is its result's size in bytes. `fault` is a finding's code, if the host rejected it as
    invalid. `is_unresolved` means that the Catalog refused it before it claimed a key.
    """

    seq: int
    id: str
    name: str
    reaches: str | None = None
    asked_at: Any = None
    time_ms: float | None = None
    turn: int = 0
    line: int = 1
    result: CallResult = CallResult.UNANSWERED
    answered_at: Any = None
    took_ms: float | None = None
    size: int = 0
    fault: str = ""
    child: str = ""
    is_unresolved: bool = False
    # Whether the provider ran the tool itself, so that the client owes no result.
    is_hosted: bool = False

    @property
    def answered(self) -> bool:
        return self.result is not CallResult.UNANSWERED

    @property
    def failed(self) -> bool:
        return self.result is CallResult.FAILED


class SecondResult(NamedTuple):
    """A call that the requests answer twice, with different texts. `call` is its index."""

    call: int
    # The line of the request that has the second result.
    line: int
    first: str
    second: str


class Detail(NamedTuple):
    """A call's arguments, and its result or error."""

    args: Any
    answer: Any = None
    error: Any = None


class RunContents:
    """Gives the large parts of a run on demand, so that a Run holds only their positions.

    Each reader is one, and overrides what its format records. Any thread may call these methods.
    """

    def fetch(self, positions: Sequence[Any]) -> list[Any]:
        """The value at each position that a call or an event holds."""
        return [None] * len(positions)

    def request(self, number: int) -> RecordedRequest | None:
        """The request that a turn names by its number."""
        return None

    def requests(self, turns: Sequence[Turn]) -> list[RecordedRequest | None]:
        """Each turn's request. A format that reads many in one pass overrides this."""
        return [None if turn.request is None else self.request(turn.request) for turn in turns]

    def stored(self, number: int) -> StoredExchange | None:
        """The exchange that a request belongs to, if the record holds exchanges."""
        return None

    def sources(self, number: int) -> "SourceMemory | None":
        """What the recording that holds a request remembers of its sources, if anything."""
        return None

    def other_exchanges(self) -> Sequence[StoredExchange]:
        """The file's exchanges that are no turn of any run, such as those for embeddings."""
        return ()

    def tools(self, number: int) -> Sequence[SentTool] | None:
        """The tools that a request offered, or None if the record does not say."""
        return None

    def pins(self, run_id: str) -> tuple[SkillPin, ...]:
        """The skills that a run of the Catalog started with."""
        return ()

    def resident(self, run_id: str) -> str | None:
        """The Resident segment that a run of the Catalog was sent."""
        return None


@dataclass(frozen=True, eq=False)
class Run:
    """A run as it was when it was read."""

    id: str
    # The name of its format.
    source: str
    file: str
    contents: RunContents
    # In Unix seconds.
    started: float = 0.0
    about: str = ""
    # The user's first few messages as plain words, without secrets. Titles are made of them.
    asks: tuple[str, ...] = ()
    mode: str | None = None
    workspace: str | None = None
    # The run that it was forked from, that started it, or that it is a side request of.
    parent: str | None = None
    # For a sub-agent, the id of the parent's call that started it.
    parent_call: str = ""
    is_fork: bool = False
    # For a fork, the number of the parent's first turn that it replaces, if that is known.
    forked_at: int | None = None
    # Whether it is a single request beside the conversation, such as for a title.
    is_side_request: bool = False
    # Whether its file is damaged, so that some of its turns or text may be missing.
    is_partial: bool = False
    calls: tuple[Call, ...] = ()
    turns: tuple[Turn, ...] = ()
    events: tuple[Event, ...] = ()
    # The id and the line of each result that matches no call.
    orphans: tuple[tuple[str, int], ...] = ()
    second_results: tuple[SecondResult, ...] = ()
    # Each skill that the user ran by name, with the time.
    invoked: tuple[tuple[str, float | None], ...] = ()
    # Whether it has a hash chain that is intact.
    verified: bool = False
    problems: tuple[Finding, ...] = ()
    # How many lines of each type were ignored.
    passed_over: tuple[tuple[str, int], ...] = ()
    # A recording knows the rest: the host that sent its requests, that host's own id for the
    # session, the recorded command's name and script, and who answered its last request.
    host: str | None = None
    session: str = ""
    program: str = ""
    answered_by: str = Answerer.PROVIDER

    @property
    def identity(self) -> tuple[str, str]:
        """Stable across reads. The id alone is not enough, because two files may share it."""
        return self.id, self.file

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens.total(turn.tokens for turn in self.turns)

    @property
    def has_broken_chain(self) -> bool:
        return any(problem.code == "broken-chain" for problem in self.problems)

    def check_turn(self, turn: int) -> None:
        """Raise an AxError if the run has no turn with this number."""
        if not 0 <= turn < len(self.turns):
            subject = f"the run has {count(len(self.turns), 'turn')}"
            raise invalid("show the turn", subject, "Turns count from 0.")

    def fetch(self, positions: Sequence[Any]) -> list[Any]:
        """The value at each position that a call or an event holds."""
        return self.contents.fetch(positions)

    def requests(self, turns: Sequence[Turn]) -> list[RecordedRequest | None]:
        """Each turn's request, or None where the record lacks it. Ask in order: it is quicker."""
        return self.contents.requests(turns)

    def exchange_at(self, turn: Turn) -> StoredExchange | None:
        """A turn's exchange with its bodies, if the run is from a recording or a log."""
        return None if turn.request is None else self.contents.stored(turn.request)

    def sources_at(self, turn: Turn) -> "SourceMemory | None":
        """What the turn's recording remembers of its sources, if anything."""
        return None if turn.request is None else self.contents.sources(turn.request)

    def tools_at(self, turn: Turn) -> Sequence[SentTool] | None:
        """The tools that a turn's request offered, or None if the record does not say."""
        return None if turn.request is None else self.contents.tools(turn.request)

    def pins(self) -> tuple[SkillPin, ...]:
        """The skills that a run of the Catalog started with."""
        return self.contents.pins(self.id)

    def resident(self) -> str | None:
        """The Resident segment that a run of the Catalog was sent."""
        return self.contents.resident(self.id)

    def index_of(self, call: Call) -> int:
        """Where one of the run's calls is in `calls`. In a stored run, that is not its `seq`."""
        return self._call_indexes[id(call)]

    @cached_property
    def _call_indexes(self) -> dict[int, int]:
        return {id(call): index for index, call in enumerate(self.calls)}

    def details(self, calls: Sequence[Call]) -> list[Detail]:
        values = iter(
            self.fetch([at for call in calls for at in (call.asked_at, call.answered_at)])
        )
        return [
            Detail(args, value) if call.result is CallResult.OK else Detail(args, None, value)
            for call, args, value in zip(calls, values, values, strict=True)
        ]


def moment(value: object) -> float | None:
    """An ISO 8601 time in Unix milliseconds."""
    try:
        parsed = datetime.fromisoformat(value)  # type: ignore[arg-type]
        time_ms = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp() * 1000
    except (ValueError, OverflowError, TypeError):
        return None
    return time_ms if 0 < time_ms < 10**13 else None


def when(started: float) -> str:
    """A time in Unix seconds, as local time."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(started))


def is_a_wrapper(name: str, args: object) -> bool:
    """Whether this call runs another tool: through `call`, or through `tool` with `op` = `run`."""
    return name == "call" or (name == "tool" and dig(args, "op") == "run")


def unwrapped(name: str, args: Any) -> tuple[str, Any]:
    """The tool and arguments inside a wrapper call, unvalidated. Other calls are unchanged."""
    if is_a_wrapper(name, args) and isinstance(args, dict) and isinstance(args.get("name"), str):
        return args["name"], args.get("args", {})
    return name, args


def action_of(call: Call, args: object) -> bytes | None:
    """The bytes that the call's key is derived from, if it has any."""
    try:
        return ToolCall(call.id, call.name, args).action()
    except AxError:
        return None


class Keyed(NamedTuple):
    """A call's key, or why it has none."""

    key: IdemKey | None
    why_not: str = ""


def key_of(run: Run, call: Call, action: bytes | None) -> Keyed:
    """Keys are not recorded, so this derives the call's again."""
    if call.is_unresolved:
        return Keyed(None, "it was refused, so it claimed nothing")
    if action is None:
        return Keyed(None, "it is not JSON")
    if run.source != STORE and b"secret:redacted/" in action:
        return Keyed(None, "its arguments were redacted after the key was made")
    try:
        return Keyed(IdemKey.derive(UUID(run.id), call.seq, action))
    except ValueError:
        return Keyed(None, "its run's id is not a UUID")


def answer_text(answer: object) -> str:
    """A result for display. In an MCP result, content other than text is summarised."""
    blocks = answer.get("content") if isinstance(answer, dict) else answer
    if not isinstance(blocks, list) or not all(isinstance(b, dict) and "type" in b for b in blocks):
        return answer if isinstance(answer, str) else pretty(answer)
    parts = [_block_text(block) for block in blocks]
    if isinstance(answer, dict) and answer.get("structuredContent") is not None:
        parts.append("structured: " + pretty(answer["structuredContent"]))
    return "\n".join(parts) or "(no content)"


def _block_text(block: dict[str, Any]) -> str:
    if isinstance(block.get("text"), str):
        return str(block["text"])
    inner = block["resource"] if isinstance(block.get("resource"), dict) else block
    facts = [str(inner[key]) for key in ("uri", "mimeType") if inner.get(key)]
    if isinstance(data := inner.get("data") or inner.get("blob"), str):
        facts.append(f"{len(data.rstrip('=')) * 3 // 4:,} bytes")
    summary = f"[{', '.join([str(block['type']), *facts])}]"
    return f"{summary}\n{inner['text']}" if isinstance(inner.get("text"), str) else summary
