"""Works out a turn's source files where the record lacks them: from today's files, and from git."""

import contextlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from shelfscope.analysis.edits.old_sources import OldSources, read_source, sources_in
from shelfscope.analysis.edits.texts import (
    full_path,
    parts_by_text,
    sent_text,
    shape_of,
    sources_named,
    spans_of,
    stored_path,
    texts_of,
)
from shelfscope.analysis.edits.tracing import is_editable, trace_request
from shelfscope.base.encoding import decode
from shelfscope.base.errors import AxError
from shelfscope.base.findings import Unreadable
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.blame.candidates import SIZE_LIMIT
from shelfscope.prompts.blame.framing import blame
from shelfscope.prompts.context import Part
from shelfscope.prompts.edits.remembered import remember, squashed
from shelfscope.prompts.request import Request
from shelfscope.runs.recordings.sources import SourceMemory, Sources, Trace, Version, pieces_of
from shelfscope.sources.gitrev import earlier_contents

_NOT_REMEMBERED = "This record does not remember its sources."
NO_HISTORY = (
    f"{_NOT_REMEMBERED} They were traced in today's files, so edits since the run are not known."
)


def sources_from_history(
    request: Request, host: str, host_env: HostEnvironment, time_ms: float, with_git: bool
) -> OldSources:
    """The sources of a request that was sent at `time_ms`. It searches the folder."""
    texts, folder = texts_of(request), host_env.folder
    sent = sent_text(texts)
    today = trace_request(request, host, host_env)
    old, note = _old_texts(folder, time_ms, sent) if with_git else ({}, NO_HISTORY)
    contents = {}
    for path in {each for part in today if is_editable(part, host) for each in sources_named(part)}:
        with contextlib.suppress(Unreadable):
            contents[stored_path(path, folder)] = read_source(path) or ""
    contents |= old
    grouped = list(parts_by_text(texts, today))
    if old:
        earlier = parts_by_text(texts, _traced_in(contents, request, folder))
        old_paths = {full_path(file, folder) for file in old}
        grouped = [_merged(*both, old_paths) for both in zip(grouped, earlier, strict=True)]
    ids = {full_path(file, folder): file for file in contents}
    found = Sources()
    for text, parts in zip(texts, grouped, strict=True):
        found.traces.append(Trace(shape_of(text), 0, spans_of(parts, folder, ids)))
    for file, content in contents.items():
        remembered = remember(file, content, sent)
        found.versions.append(Version(file, 0, remembered))
        pieces = enumerate(pieces_of(remembered))
        found.texts[file] = {n: piece.text for n, piece in pieces if piece.text is not None}
    memory = SourceMemory()
    memory.add(found)
    return sources_in(memory, texts, time_ms)._replace(note=note)


def _old_texts(folder: str, time_ms: float, sent: str) -> tuple[dict[str, str], str]:
    """The old text of each file that git shows to have changed since, and a note for the user."""
    try:
        history = earlier_contents(folder, time_ms / 1000, SIZE_LIMIT)
    except AxError:
        return {}, f"{NO_HISTORY} The folder has no history in git."
    old = {}
    for file, earlier in history.items():
        with contextlib.suppress(Unreadable):
            today = read_source(full_path(file, folder))
            versions = [*map(decode, earlier), *([] if today is None else [today])]
            best = max(versions, key=lambda text: _fit(file, text, sent))
            if best != today:
                old[file] = best
    note = (
        f"{_NOT_REMEMBERED} Each file is taken as whichever fits the request best: the commit "
        "before the run, HEAD, the index or today's. A version that git never had is not known."
    )
    return old, note


def _fit(file: str, content: str, sent: str) -> tuple[int, int]:
    """How well a version explains the request: most text that was sent, then least that was not."""
    pieces = list(pieces_of(remember(file, content, sent)))
    known = sum(len(squashed(piece.text)) for piece in pieces if piece.text)
    return known, -sum(piece.text is None for piece in pieces)


def _traced_in(contents: dict[str, str], request: Request, folder: str) -> list[Part]:
    """The request's parts, if the folder's files had these contents."""
    with tempfile.TemporaryDirectory(prefix="shelfscope-") as scratch:
        for file, content in contents.items():
            if not os.path.isabs(file) and not file.startswith("../"):
                copy = Path(scratch, file)
                with contextlib.suppress(OSError):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_text(content, "utf-8", "replace", newline="")
        parts, _ = blame(request, scratch)

    def moved(path: str | None) -> str | None:
        return path and full_path(stored_path(path, scratch), folder)

    return [
        part._replace(
            source=moved(part.source),
            descriptions=tuple(d._replace(source=moved(d.source)) for d in part.descriptions),
            also=(),
        )
        for part in parts
    ]


def _merged(today: Sequence[Part], earlier: Sequence[Part], old_paths: set[str]) -> list[Part]:
    """One text's parts: those of `earlier` that are from an old file, and else today's."""
    merged, position = [], 0
    for part in earlier:
        end = position + len(part.text)
        if old_paths.intersection(sources_named(part)):
            merged.append(part)
        else:
            # Today's lines of a file that has changed are not the lines that it had then.
            rest = _between(today, position, end)
            merged += [
                each._replace(line=None) if each.source in old_paths else each for each in rest
            ]
        position = end
    has_old_text = any(old_paths.intersection(sources_named(part)) for part in earlier)
    return merged if has_old_text else list(today)


def _between(parts: Sequence[Part], start: int, end: int) -> list[Part]:
    """The parts of a text, cut down to the characters from `start` to `end`."""
    found, position = [], 0
    for part in parts:
        skipped = max(start - position, 0)
        if text := part.text[skipped : max(end - position, 0)]:
            passed = part.text[: skipped + len(text) - len(text.lstrip("\n"))].lstrip("\n")
            found.append(
                part._replace(text=text, line=part.line and part.line + passed.count("\n"))
            )
        position += len(part.text)
    return found
