"""What the model saw at one turn of a recorded run, and where that text came from."""

from collections.abc import Iterator, Sequence
from functools import cache

from blake3 import blake3

from shelfscope.analysis.edits.from_history import sources_from_history
from shelfscope.analysis.edits.marking import EditMarker
from shelfscope.analysis.edits.old_sources import (
    OldSources,
    remembered_sources,
    run_environment,
    time_of,
)
from shelfscope.analysis.edits.texts import can_have_source, parts_by_text, texts_of
from shelfscope.analysis.runs.composition import token_scale
from shelfscope.analysis.runs.timeline import RebuiltConversation
from shelfscope.base.errors import invalid
from shelfscope.base.jsontext import pretty
from shelfscope.base.text import clip, count
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import predict
from shelfscope.hosts.reading import read_request
from shelfscope.prompts.attribution import attribute
from shelfscope.prompts.blame.framing import blame, with_lines
from shelfscope.prompts.caching import with_cache_marks
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.runs.call_arguments import target_of
from shelfscope.runs.draft import parsed_arguments
from shelfscope.runs.model import Answerer, RecordedRequest, Run
from shelfscope.sources.entries import STATE_NAMES, Cause, Entry, PartKind, Status

_REQUESTS_AT_ONCE = 64
# The keys of a body that hold the prompt itself, or ids that differ in every run.
_NOT_SETTINGS = (
    "system", "messages", "tools", "instructions", "input", "contents", "systemInstruction",
    "system_instruction", "request", "metadata", "client_metadata", "prompt_cache_key", "user",
    "previous_response_id", "user_prompt_id",
)  # fmt: skip


def recorded_request(run: Run, turn: int) -> RecordedRequest:
    """Raises an AxError that says so if the record does not hold the request."""
    run.check_turn(turn)
    (recorded,) = run.requests([run.turns[turn]])
    if recorded is None:
        recovery = (
            "--text rebuilds the conversation from the timeline. "
            "`shelfscope context --host NAME --ask` shows what would be sent today."
        )
        raise invalid(
            "show the turn", f"this record of {run.source} does not hold what was sent", recovery
        )
    return recorded


def turn_context(run: Run, turn: int, host_env: HostEnvironment, blamed: bool = True) -> Context:
    """Only what the record holds. Raises an AxError that says so if it lacks the request.

    A diff leaves out `blamed`: today's files would divide an older and a newer text differently.
    """
    return TurnContexts(run, host_env, blamed).of(turn, recorded_request(run, turn))


class TurnContexts:
    """The contexts of one run, with the sources that its recording remembers.

    Any other text is traced in today's files or, `with_git`, in the files as git had them then.
    `edited_lines` has the path and the old number of each edited line in the last context.
    """

    def __init__(
        self, run: Run, host_env: HostEnvironment, blamed: bool = True, with_git: bool = False
    ) -> None:
        self.run, self._host, self._blamed = run, run.host or run.source, blamed
        self.host_env = run_environment(run, host_env.afresh())
        self.edited_lines: set[tuple[str, int]] = set()
        self._with_git = with_git
        self._predict = cache(
            lambda model: predict(self._host, self.host_env._replace(model=model))
        )
        self._rebuilt = RebuiltConversation(run)
        self._scale = token_scale(run)

    def whole(self, turns: Sequence[int]) -> Iterator[Context]:
        """Each turn's context, with its conversation even where the record lacks the request."""
        return (self.of(turn, recorded) for turn, recorded in self.whole_requests(turns))

    def whole_requests(self, turns: Sequence[int]) -> Iterator[tuple[int, RecordedRequest]]:
        """Each turn with its request. A conversation that is not recorded is rebuilt."""
        for turn in turns:
            self.run.check_turn(turn)
        for turn, recorded in zip(turns, requests_in_order(self.run, turns), strict=True):
            yield turn, self._with_conversation(turn, recorded)

    def _with_conversation(self, turn: int, recorded: RecordedRequest | None) -> RecordedRequest:
        if recorded and not (recorded.missing and _has_only_system(recorded.request)):
            return recorded
        recorded = recorded or RecordedRequest(Request(), "the system prompt or the tools", False)
        said = self._rebuilt.before(turn)
        return recorded._replace(
            request=recorded.request._replace(blocks=(*recorded.request.blocks, *said)),
            missing=f"{recorded.missing}. The conversation here is rebuilt from the timeline",
        )

    def of(self, turn: int, recorded: RecordedRequest) -> Context:
        """The context of this request, which the turn sent."""
        request, workspace = recorded.request, self.run.workspace
        notes, reported = self.notes_on_record(turn, recorded)
        context = with_cache_marks(self.traced(turn, request), request)
        parts = (
            part
            if part.block is None
            else part._replace(call=call_label(request.blocks, part.block, workspace))
            for part in context.parts
        )
        return context._replace(
            parts=tuple(parts),
            entries=context.entries if recorded.has_listing else (),
            notes=(*notes, *context.notes),
            reported_tokens=reported,
            extras={} if self._blamed else _beside_the_text(recorded),
        )

    def notes_on_record(self, turn: int, recorded: RecordedRequest) -> tuple[list[str], int]:
        """What the record lacks, and the provider's count if it is of just this request, or 0.

        A diff compares whole requests, so it gets the count however much the record lacks.
        """
        notes = [f"The record does not hold {recorded.missing}."] if recorded.missing else []
        if recorded.request.previous_response_id:
            notes.append(
                "The provider holds the earlier messages, so the request has only the new ones."
            )
        sent = self.run.turns[turn].tokens.sent
        if not sent or self.run.turns[turn].answered_by == Answerer.STAND_IN:
            return notes, 0
        reported = 0 if notes and self._blamed else sent
        notes.append(f"The provider counted {count(sent, 'token')}. The parts are estimates.")
        return notes, reported

    def traced(self, turn: int, request: Request) -> Context:
        """A request, or only some of its tools and blocks, as parts with their sources."""
        texts = texts_of(request) if self._blamed else []
        old = self._old_sources(turn, request, texts) if texts else None
        if self._host in registry.names():
            context = self._of_host(turn, request)
        elif old and all(
            trace or not can_have_source(t) for t, trace in zip(texts, old.traces, strict=True)
        ):
            # Every source is known, so the folder is not searched.
            context = self._with_no_parts()._replace(
                parts=tuple(texts), folder=self.host_env.folder
            )
        else:
            context = self._of_any_agent(request)
        if old:
            context = self._as_it_was(context, texts, old)
        model = request.model or self.run.turns[turn].model or None
        return context._replace(model=model, scale=self._scale)

    def _old_sources(self, turn: int, request: Request, texts: Sequence[Part]) -> OldSources | None:
        old = remembered_sources(self.run, turn, texts)
        if old is None and self._with_git:
            time_ms = time_of(self.run, turn)
            return sources_from_history(request, self._host, self.host_env, time_ms, with_git=True)
        return old

    def _as_it_was(self, today: Context, texts: Sequence[Part], old: OldSources) -> Context:
        """The context with the old parts of each text that was traced then."""
        marker = EditMarker(old, self.host_env.folder, is_host=not today.is_any_agent)
        parts: list[Part] = []
        todays_parts = parts_by_text(texts, today.parts)
        for text, trace, own in zip(texts, old.traces, todays_parts, strict=True):
            parts += marker.parts(text, trace) if trace else own
        self.edited_lines = marker.edited_lines
        notes = () if today.is_any_agent else _fileless_skills(parts)
        return today._replace(parts=tuple(parts), notes=(*notes, old.note))

    def _with_no_parts(self) -> Context:
        return Context(self.run.source, "The prompt", None, Evidence.RECORDED, is_any_agent=True)

    def _of_any_agent(self, request: Request) -> Context:
        context, folder = self._with_no_parts(), self.host_env.folder
        if not self._blamed:
            return context._replace(parts=attribute(request))
        parts, note = blame(request, folder)
        return context._replace(parts=parts, notes=(note,), folder=folder)

    def _of_host(self, turn: int, request: Request) -> Context:
        seen = self._predict(self.run.turns[turn].model or None)
        context = read_request(
            self._host,
            request,
            seen,
            Evidence.RECORDED,
            folder=self.host_env.folder if self._blamed else "",
        )
        entries = map(_against_today, context.entries)
        return context._replace(
            parts=with_lines(context.parts) if self._blamed else context.parts,
            entries=tuple(entries),
            notes=_fileless_skills(context.parts),
            folder=self.host_env.folder,
            home=self.host_env.home,
        )


def _fileless_skills(parts: Sequence[Part]) -> tuple[str, ...]:
    """A note that names the listed skills which have no file, if there are any."""
    names = [part.name for part in parts if part.kind is PartKind.SKILL and part.source is None]
    note = (
        "Listed in this run, and in no file today, so the host's own or since removed: "
        f"{clip(', '.join(names), 600)}."
    )
    return (note,) if names else ()


def requests_in_order(run: Run, turns: Sequence[int]) -> Iterator[RecordedRequest | None]:
    """The requests of these turns, read a few at a time so that not all are in memory at once."""
    for start in range(0, len(turns), _REQUESTS_AT_ONCE):
        yield from run.requests([run.turns[n] for n in turns[start : start + _REQUESTS_AT_ONCE]])


def system_length(blocks: Sequence[Block]) -> int:
    """How many blocks at the start are the system prompt."""
    return next((n for n, block in enumerate(blocks) if block.role != "system"), len(blocks))


def call_label(blocks: Sequence[Block], index: int, workspace: str | None) -> str:
    """For a call or a result, the tool and its target, such as "Read build.log". Else empty."""
    block = blocks[index]
    if block.kind is not BlockKind.TOOL_CALL and block.role != "tool":
        return ""
    for call in (blocks[n] for n in range(index, -1, -1)):
        is_same_id = (call.call_id or call.tool) == (block.call_id or block.tool)
        if call.kind is BlockKind.TOOL_CALL and is_same_id:
            target = target_of(parsed_arguments(call.arguments), workspace)
            return f"{call.tool} {clip(target, 60)}".strip()
    return block.tool


def _has_only_system(request: Request) -> bool:
    return all(block.role == "system" for block in request.blocks)


def _beside_the_text(recorded: RecordedRequest) -> dict[str, str]:
    """The settings, and a digest of each image or file, so that a diff notices those too."""
    request = recorded.request
    stored = recorded.stored.body() if recorded.stored else None
    body = stored.value if stored else {}
    others = {key: value for key, value in body.items() if key not in _NOT_SETTINGS}
    settings = {"model": request.model, **request.settings, **others}
    media = [block for block in request.blocks if block.media_tokens]
    digests = (f"{b.text} {blake3(b.data.encode(errors='replace')).hexdigest(6)}\n" for b in media)
    return {
        "settings": "".join(f"{key}: {pretty(settings[key], None)}\n" for key in sorted(settings)),
        "images and files": "".join(digests),
    }


def _against_today(entry: Entry) -> Entry:
    if entry.predicted:
        then, today = STATE_NAMES[entry.status], STATE_NAMES[entry.predicted]
        reason = f"`{entry.name}` was {then} in this run; today it is {today}"
        return entry._replace(cause=Cause(reason))
    if (
        entry.status is Status.WHOLE
        and entry.shown
        and entry.shown.split() != entry.disclosure.split()
    ):
        return entry._replace(cause=Cause("its description has changed since this run"))
    return entry
