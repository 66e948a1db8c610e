"""The source files of a recorded turn, as the recording remembers them."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shelfscope.analysis.edits.texts import (
    can_have_source,
    is_standing,
    parts_from,
    sent_text,
    shape_of,
    spans_of,
    texts_of,
)
from shelfscope.base.encoding import decode
from shelfscope.base.files import read_bytes
from shelfscope.base.text import count
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.blame.candidates import SIZE_LIMIT
from shelfscope.prompts.context import Part
from shelfscope.runs.model import Run
from shelfscope.runs.recordings.sources import SourceMemory, Sources, Trace, Version


class OldSources(NamedTuple):
    """Where some texts of a request came from, at the time."""

    memory: SourceMemory
    # One for each text, or None where it was never traced.
    traces: list[Trace | None]
    # One version of each file.
    versions: list[Version]
    # How this is known, for the user.
    note: str


def run_environment(run: Run, host_env: HostEnvironment) -> HostEnvironment:
    """The environment in the run's own folder or, if that has moved or is unknown, in this one."""
    if run.workspace and os.path.isdir(run.workspace):
        return host_env._replace(folder=run.workspace)
    return host_env


def read_source(path: str) -> str | None:
    """A file's text today, or None if it is gone. Raises Unreadable."""
    return decode(read_bytes(path, SIZE_LIMIT)) if os.path.exists(path) else None


def time_of(run: Run, turn: int) -> float:
    """When a turn was asked for, in Unix milliseconds, or 0 if the record does not say."""
    return run.turns[turn].time_ms or run.started * 1000


def remembered_sources(run: Run, turn: int, texts: Sequence[Part]) -> OldSources | None:
    """What the recording says of these texts of a turn, or None if it traced none of them."""
    memory = run.sources_at(run.turns[turn])
    if memory is None:
        return None
    found = sources_in(memory, texts, time_of(run, turn))
    pairs = zip(texts, found.traces, strict=True)
    is_traced = [trace is not None for text, trace in pairs if can_have_source(text)]
    if not any(is_traced):
        return None
    note = "The recording remembers what its sources were"
    note += f", at commit {memory.commit[:10]}." if memory.commit else "."
    if untraced := is_traced.count(False):
        note += f" It has no sources for {count(untraced, 'text')}, so edits there are not known."
    ids = {each for trace in found.traces if trace for each in trace.version_ids()}
    if ids - memory.versions.keys():
        note += " Some of its `sources` lines are lost, so some edits may not be known."
    if late := [version.file.file for version in found.versions if version.is_late]:
        note += f" {', '.join(late)} changed before it could be read, so that edit is not known."
    return found._replace(note=note)


def sources_in(memory: SourceMemory, texts: Sequence[Part], time_ms: float) -> OldSources:
    """Look up each text. Of a file's versions, the newest that the standing prompt used wins."""
    traces = [memory.trace(shape_of(t), time_ms) if can_have_source(t) else None for t in texts]
    used = {
        (is_standing(text), memory.versions[version_id].since_ms, version_id)
        for text, trace in zip(texts, traces, strict=True)
        for version_id in (trace.version_ids() if trace else ())
        if version_id in memory.versions
    }
    versions = [*memory.program_at(time_ms), *(memory.versions[each[2]] for each in sorted(used))]
    by_file = {version.file.file: version for version in versions}
    return OldSources(memory, traces, [by_file[file] for file in sorted(by_file)], "")


def sources_of_run(
    run: Run, turns: Sequence[int] | None = None, hide: Callable[[str], str] = str
) -> Sources | None:
    """One `sources` line for an export of this run or of its `turns`, with nothing else's text.

    `hide` is what the export does to each text, so that a scrubbed text keeps its sources.
    """
    memory = run.sources_at(run.turns[0]) if run.turns else None
    if memory is None:
        return None
    traces: set[Trace] = set()
    version_ids: set[str] = set()
    sent: dict[tuple[str, str], Part] = {}
    for number in range(len(run.turns)) if turns is None else turns:
        (recorded,) = run.requests([run.turns[number]])
        texts = texts_of(recorded.request) if recorded else []
        new = [text for text in texts if (text.role, text.text) not in sent]
        sent.update(((text.role, text.text), text) for text in new)
        found = sources_in(memory, new, time_of(run, number))
        pairs = zip(new, found.traces, strict=True)
        traces.update(_once_hidden(trace, text, hide) for text, trace in pairs if trace)
        version_ids.update(version.id for version in found.versions)
    version_ids.update(each for trace in traces for each in trace.version_ids())
    versions = [version for version in memory.versions.values() if version.id in version_ids]
    return memory.excerpt(traces, versions, sent_text(list(sent.values())))


def _once_hidden(trace: Trace, text: Part, hide: Callable[[str], str]) -> Trace:
    """The trace of a text, made to fit the text as it is after `hide`."""
    hidden = hide(text.text)
    if hidden == text.text:
        return trace
    traced = list(parts_from(text, trace.spans, os.curdir))
    parts = [part._replace(text=hide(part.text)) for part, _ in traced]
    spans = (
        replace(span, numbers=moved.numbers, offset=moved.offset)
        for (_, span), moved in zip(traced, spans_of(parts, os.curdir, {}), strict=True)
    )
    return Trace(shape_of(text._replace(text=hidden)), trace.since_ms, tuple(spans))
