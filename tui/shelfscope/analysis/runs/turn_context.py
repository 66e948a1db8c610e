"""What the model saw at one turn of a recorded run, against today's files."""

import os

from blake3 import blake3

from shelfscope.core.errors import invalid
from shelfscope.core.jsontext import pretty, record_of
from shelfscope.core.text import clip, count
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import predict
from shelfscope.hosts.reading import read_request
from shelfscope.prompts.attribution import attribute
from shelfscope.prompts.blame.framing import blame, with_lines
from shelfscope.prompts.context import Context, Evidence
from shelfscope.prompts.wire.values import loaded
from shelfscope.runs.model import RecordedRequest, Run
from shelfscope.sources.entries import Cause, Entry, PartKind, Status

# The keys of a body that hold the prompt itself, or ids that differ in every run.
_NOT_SETTINGS = (
    "system", "messages", "tools", "instructions", "input", "contents", "systemInstruction",
    "system_instruction", "request", "metadata", "client_metadata", "prompt_cache_key", "user",
    "previous_response_id", "user_prompt_id",
)  # fmt: skip


def folder_of(run: Run, host_env: HostEnvironment) -> str:
    """The folder that the run was in, if that is known and is on this machine."""
    return run.workspace if run.workspace and os.path.isdir(run.workspace) else host_env.folder


def recorded_request(run: Run, turn: int) -> RecordedRequest:
    """Raises an AxError that says so if the record does not hold the request."""
    if not 0 <= turn < len(run.turns):
        raise invalid(
            "show the turn", f"the run has {count(len(run.turns), 'turn')}", "Turns count from 0."
        )
    (recorded,) = run.requests([run.turns[turn]])
    if recorded is None:
        recovery = "`shelfscope context --host NAME --ask` shows what would be sent today."
        raise invalid(
            "show the turn", f"this record of {run.source} does not hold what was sent", recovery
        )
    return recorded


def turn_context(run: Run, turn: int, host_env: HostEnvironment, blamed: bool = True) -> Context:
    """Raises an AxError that says so if the record does not hold the request.

    A diff leaves out `blamed`: today's files would divide an older and a newer text differently.
    """
    recorded = recorded_request(run, turn)
    notes = [f"The record does not hold {recorded.missing}."] if recorded.missing else []
    if recorded.request.previous_response_id:
        notes.append(
            "The provider holds the earlier messages, so the request has only the new ones."
        )
    sent, model = run.turns[turn].tokens.sent, recorded.request.model or run.turns[turn].model
    reported = 0 if notes else sent
    if sent:
        scaled = "The parts are scaled to it." if reported else "The parts here are estimates."
        notes.append(f"The provider counted {count(sent, 'token')}. {scaled}")
    extras = _beside_the_text(recorded)
    host, host_env = run.host or run.source, host_env._replace(folder=folder_of(run, host_env))
    if host not in registry.names():
        request = recorded.request
        parts, note = blame(request, host_env.folder) if blamed else (attribute(request), "")
        return Context(
            run.source,
            run.source,
            None,
            Evidence.RECORDED,
            parts,
            (),
            model or None,
            tuple(filter(None, [*notes, note])),
            host_env.folder if blamed else "",
            reported_tokens=reported,
            extras=extras,
            is_any_agent=True,
        )
    seen = predict(host, host_env.afresh()._replace(model=run.turns[turn].model or None))
    context = read_request(host, recorded.request, seen, Evidence.RECORDED)
    entries = [_against_today(entry) for entry in context.entries] if recorded.has_listing else []
    fileless = [p.name for p in context.parts if p.kind is PartKind.SKILL and p.source is None]
    if fileless:
        notes.append(
            "Listed in this run, and in no file today, so the host's own or since removed: "
            f"{clip(', '.join(fileless), 600)}."
        )
    return context._replace(
        parts=with_lines(context.parts),
        entries=tuple(entries),
        notes=tuple(notes),
        model=model or None,
        reported_tokens=reported,
        extras=extras,
        folder=host_env.folder,
    )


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
