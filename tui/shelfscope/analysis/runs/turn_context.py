"""What the model saw at one turn of a recorded run, against today's files."""

import os
from collections.abc import Iterator, Sequence
from functools import cache

from blake3 import blake3

from shelfscope.analysis.runs.arguments import target_of
from shelfscope.analysis.runs.timeline import blocks_of_event, events_before
from shelfscope.base.errors import invalid
from shelfscope.base.jsontext import pretty, record_of
from shelfscope.base.text import clip, count
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import predict
from shelfscope.hosts.reading import read_request
from shelfscope.prompts.attribution import attribute
from shelfscope.prompts.blame.framing import blame, with_lines
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.wire.values import loaded
from shelfscope.runs.draft import parsed_arguments
from shelfscope.runs.model import EventKind, RecordedRequest, Run
from shelfscope.sources.entries import Cause, Entry, PartKind, Status

_REQUESTS_AT_ONCE = 64
# The keys of a body that hold the prompt itself, or ids that differ in every run.
_NOT_SETTINGS = (
    "system", "messages", "tools", "instructions", "input", "contents", "systemInstruction",
    "system_instruction", "request", "metadata", "client_metadata", "prompt_cache_key", "user",
    "previous_response_id", "user_prompt_id",
)  # fmt: skip


def recorded_request(run: Run, turn: int) -> RecordedRequest:
    """Raises an AxError that says so if the record does not hold the request."""
    _check_turn(run, turn)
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


def _check_turn(run: Run, turn: int) -> None:
    if not 0 <= turn < len(run.turns):
        raise invalid(
            "show the turn", f"the run has {count(len(run.turns), 'turn')}", "Turns count from 0."
        )


def turn_context(run: Run, turn: int, host_env: HostEnvironment, blamed: bool = True) -> Context:
    """Only what the record holds. Raises an AxError that says so if it lacks the request.

    A diff leaves out `blamed`: today's files would divide an older and a newer text differently.
    """
    return TurnContexts(run, host_env, blamed).of(turn, recorded_request(run, turn))


class TurnContexts:
    """The contexts of one run. Today's files are read once for all of its turns."""

    def __init__(self, run: Run, host_env: HostEnvironment, blamed: bool = True) -> None:
        self.run, self._host, self._blamed = run, run.host or run.source, blamed
        self.host_env = host_env.afresh()
        if run.workspace and os.path.isdir(run.workspace):
            self.host_env = self.host_env._replace(folder=run.workspace)
        self._predict = cache(
            lambda model: predict(self._host, self.host_env._replace(model=model))
        )
        self._label = cache(self._label_of_call)
        self._rebuilt: dict[tuple[object, ...], list[Block]] = {}

    def whole(self, turns: Sequence[int]) -> Iterator[Context]:
        """Where the record lacks a request's conversation, it is rebuilt from the timeline."""
        for start in range(0, len(turns), _REQUESTS_AT_ONCE):
            batch = turns[start : start + _REQUESTS_AT_ONCE]
            for turn in batch:
                _check_turn(self.run, turn)
            requests = self.run.requests([self.run.turns[turn] for turn in batch])
            for turn, recorded in zip(batch, requests, strict=True):
                yield self.of(turn, self._with_conversation(turn, recorded))

    def _with_conversation(self, turn: int, recorded: RecordedRequest | None) -> RecordedRequest:
        if recorded and not (recorded.missing and _has_only_system(recorded.request)):
            return recorded
        recorded = recorded or RecordedRequest(Request(), "the system prompt or the tools", False)
        said: list[Block] = []
        for event in events_before(self.run, turn):
            key = *event[:4], event.kind is EventKind.CALL and event.at
            if key not in self._rebuilt:
                self._rebuilt[key] = blocks_of_event(self.run, event)
            said += self._rebuilt[key]
        return recorded._replace(
            request=recorded.request._replace(blocks=(*recorded.request.blocks, *said)),
            missing=f"{recorded.missing}. The conversation here is rebuilt from the timeline",
        )

    def of(self, turn: int, recorded: RecordedRequest) -> Context:
        run, request = self.run, recorded.request
        notes = [f"The record does not hold {recorded.missing}."] if recorded.missing else []
        if request.previous_response_id:
            notes.append(
                "The provider holds the earlier messages, so the request has only the new ones."
            )
        sent = run.turns[turn].tokens.sent
        reported = 0 if notes else sent
        if sent:
            scaled = "The parts are scaled to it." if reported else "The parts here are estimates."
            notes.append(f"The provider counted {count(sent, 'token')}. {scaled}")
        is_host = self._host in registry.names()
        context = self._of_host(turn, recorded) if is_host else self._of_any_agent(request)
        return context._replace(
            parts=self._with_calls(context.parts, request),
            notes=(*notes, *context.notes),
            model=request.model or run.turns[turn].model or None,
            reported_tokens=reported,
            extras={} if self._blamed else _beside_the_text(recorded),
        )

    def _of_any_agent(self, request: Request) -> Context:
        source, folder = self.run.source, self.host_env.folder
        context = Context(source, "The prompt", None, Evidence.RECORDED, is_any_agent=True)
        if not self._blamed:
            return context._replace(parts=attribute(request))
        parts, note = blame(request, folder)
        return context._replace(parts=parts, notes=(note,), folder=folder)

    def _of_host(self, turn: int, recorded: RecordedRequest) -> Context:
        seen = self._predict(self.run.turns[turn].model or None)
        context = read_request(self._host, recorded.request, seen, Evidence.RECORDED)
        entries = map(_against_today, context.entries if recorded.has_listing else ())
        fileless = [p.name for p in context.parts if p.kind is PartKind.SKILL and p.source is None]
        note = (
            "Listed in this run, and in no file today, so the host's own or since removed: "
            f"{clip(', '.join(fileless), 600)}."
        )
        return context._replace(
            parts=with_lines(context.parts) if self._blamed else context.parts,
            entries=tuple(entries),
            notes=(note,) if fileless else (),
            folder=self.host_env.folder,
            home=self.host_env.home,
        )

    def _label_of_call(self, tool: str, arguments: str) -> str:
        target = target_of(parsed_arguments(arguments), self.run.workspace)
        return f"{tool} {clip(target, 60)}".strip()

    def _with_calls(self, parts: Sequence[Part], request: Request) -> tuple[Part, ...]:
        """Names the call that each call's and each result's part belongs to."""
        labels, by_id = {}, {}
        for n, block in enumerate(request.blocks):
            if block.kind is BlockKind.TOOL_CALL:
                labels[n] = by_id[block.call_id or block.tool] = self._label(
                    block.tool, block.arguments
                )
            elif block.role == "tool":
                labels[n] = by_id.get(block.call_id or block.tool, block.tool)
        return tuple(p._replace(call=labels[p.block]) if p.block in labels else p for p in parts)


def _has_only_system(request: Request) -> bool:
    return all(block.role == "system" for block in request.blocks)


def _beside_the_text(recorded: RecordedRequest) -> dict[str, str]:
    """The settings, and a digest of each image or file, so that a diff notices those too."""
    request = recorded.request
    body = record_of(loaded(recorded.raw.decode(errors="replace"))) if recorded.raw else {}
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
        return entry._replace(
            cause=Cause(
                f"`{entry.name}` was {entry.status} in this run; today it is {entry.predicted}"
            )
        )
    if (
        entry.status is Status.WHOLE
        and entry.shown
        and entry.shown.split() != entry.disclosure.split()
    ):
        return entry._replace(cause=Cause("its description has changed since this run"))
    return entry
