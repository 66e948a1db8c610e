"""A recorded turn with the edits of one checkout, which need not be where the run took place."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from shelfscope.analysis.edits.from_history import sources_from_history
from shelfscope.analysis.edits.old_sources import (
    OldSources,
    read_source,
    remembered_sources,
    time_of,
)
from shelfscope.analysis.edits.texts import can_have_source, full_path, texts_of
from shelfscope.analysis.runs.turn_context import recorded_request
from shelfscope.base.errors import invalid
from shelfscope.base.findings import shown
from shelfscope.base.jsontext import Record
from shelfscope.base.text import clip, count
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Part
from shelfscope.prompts.edits.applying import NOT_SENT, Edit, apply_edits
from shelfscope.prompts.edits.nodes import text_pieces
from shelfscope.prompts.edits.remembered import RememberedFile, remember
from shelfscope.runs.model import Run
from shelfscope.runs.recordings.sources import pieces_of
from shelfscope.sources.plan import is_within
from shelfscope.trials.variants.pointers import strings_in
from shelfscope.trials.variants.variant import Variant, recorded_variant

_PROMPT_KEYS = (
    "system", "systemInstruction", "instructions", "messages", "input", "contents", "tools",
)  # fmt: skip
_QUOTED_FILE_NAME = re.compile(
    r"""["'][\w./{}-]*\w\.(md|txt|j2|jinja2?|ya?ml|json|toml|prompt)["']"""
)


class TurnToday(NamedTuple):
    """A turn as the checkout would send it, as far as that can be known."""

    variant: Variant
    # How many edits it has.
    applied: int
    # Each reason why the agent may now send something else, in words.
    doubts: list[str]


class _Checkout(NamedTuple):
    """The run's folder as it was recorded, and the folder that stands for it here."""

    recorded_folder: str
    folder: str
    root: str

    def path(self, stored: str) -> str:
        """Where a remembered file is here. One beside the run's folder has a full path."""
        if os.path.isabs(stored) and os.path.isabs(self.recorded_folder):
            moved = full_path(os.path.relpath(stored, self.recorded_folder), self.folder)
            if is_within(moved, self.root) or os.path.exists(moved):
                return moved
        return full_path(stored, self.folder)


def turn_today(run: Run, turn: int, host_env: HostEnvironment) -> TurnToday:
    """The turn with the edits of the workspace in `host_env.folder`.

    Raises an AxError if it cannot be sent, as `recorded_variant` does.
    """
    request = recorded_request(run, turn).request
    texts = texts_of(request)
    old = remembered_sources(run, turn, texts)
    checkout = _checkout_of(run, [v.file.file for v in old.versions] if old else [], host_env)
    host_env = host_env._replace(folder=checkout.folder)
    recorded = recorded_variant(run, turn, host_env)
    if old:
        doubts = list(_gaps_in(old, texts))
    else:
        doubts = ["the record does not remember its sources, so edits to them are not known"]
        host = run.host or run.source
        old = sources_from_history(request, host, host_env, time_of(run, turn), with_git=True)
    files = [old.memory.file(version) for version in old.versions]
    edited = apply_edits(recorded.body, files, lambda file: read_source(checkout.path(file)))
    for edit in edited.edits:
        path = checkout.path(edit.file)
        if why := _why_it_may_matter(edit, path):
            doubts.append(f"{shown(path, os.getcwd())}:{edit.line} was not applied, as {why}")
    settings = _settings_of(recorded.body, request.model)
    for file in files:
        if any(edit.file == file.file and edit.reason == NOT_SENT for edit in edited.edits):
            doubts += _changed_settings(file, checkout.path(file.file), settings)
    applied = sum(edit.applied for edit in edited.edits)
    return TurnToday(recorded.with_body(edited.body), applied, doubts)


def _checkout_of(run: Run, files: Sequence[str], host_env: HostEnvironment) -> _Checkout:
    """Of the folders that the agent may start in here, the first with most of its files.

    An export does not say where it started, so if none has a file, the subfolders are searched.
    Raises an AxError if several of those fit equally well.
    """
    root, recorded = host_env.folder, run.workspace or ""
    own_files = [file for file in files if not file.startswith(("/", "~/"))]

    def fit(folder: str) -> int:
        return sum(os.path.isfile(full_path(file, folder)) for file in own_files)

    steps = PurePath(recorded).parts[os.path.isabs(recorded) :]
    same_ending = [os.path.join(root, *steps[n:]) for n in range(len(steps))] if files else []
    around = [recorded, *same_ending, root, *map(str, PurePath(run.file).parents)]
    inside = [folder for folder in around if is_within(folder, root) and os.path.isdir(folder)]
    best = max([*inside, *host_env.upward()], key=fit)
    if own_files and not fit(best):
        fits = {folder: fit(folder) for folder in _subfolders(root)}
        most = max(fits.values(), default=0)
        found = sorted(folder for folder, number in fits.items() if number == most > 0)
        if len(found) > 1:
            named = " and ".join(shown(folder, root) for folder in found[:2])
            fix = "Move the probe's file into the folder that the agent starts in, or below it."
            raise invalid("apply the edits", f"both {named} have files like its sources", fix)
        best = found[0] if found else best
    return _Checkout(recorded, best, root)


def _subfolders(root: str) -> Iterator[str]:
    for folder, names, _ in os.walk(root):
        names[:] = [name for name in names if not name.startswith(".") and name != "node_modules"]
        yield folder


def _gaps_in(old: OldSources, texts: Sequence[Part]) -> Iterator[str]:
    """What the recording fails to say about the sources of these texts."""
    pairs = zip(texts, old.traces, strict=True)
    if untraced := sum(trace is None for text, trace in pairs if can_have_source(text)):
        yield f"the sources of {count(untraced, 'text')} are not known"
    ids = {each for trace in old.traces if trace for each in trace.version_ids()}
    if ids - old.memory.versions.keys():
        yield "some of the recording's `sources` lines are lost"
    elif not ids:
        yield "none of its text was traced to a file, so its sources are not known"
    for version in old.versions:
        if version.is_late:
            yield f"{version.file.file} changed before the recording could read it"


def _settings_of(body: Record, model: str | None) -> set[str]:
    """The strings that a request has beside its prompt, such as its model and its effort."""
    others = {key: value for key, value in body.items() if key not in _PROMPT_KEYS}
    return {text for _, text in strings_in(others)} | ({model} if model else set())


def _changed_settings(old: RememberedFile, path: str, settings: set[str]) -> Iterator[str]:
    """The request's settings that a file has lost. Edits are only ever applied to the prompt."""
    today = remember(old.file, read_source(path) or "", "")
    lost = Counter(p.key for p in pieces_of(old)) - Counter(p.key for p in pieces_of(today))
    for setting in sorted(settings):
        if any(piece.key in lost for piece in text_pieces(setting, 1, False)):
            where = shown(path, os.getcwd())
            yield f"{where}: the setting {clip(setting, 60)!r} was edited, which is not applied"


def _why_it_may_matter(edit: Edit, path: str) -> str:
    """Why an edit that the request lacks may change it. It is empty if there is no such reason."""
    if edit.reason != NOT_SENT:
        return edit.reason
    # A file's name is never sent, and yet it decides what is.
    line = "".join((read_source(path) or "").split("\n")[edit.line - 1 : edit.line])
    return "it may make the program read another file" if _QUOTED_FILE_NAME.search(line) else ""
