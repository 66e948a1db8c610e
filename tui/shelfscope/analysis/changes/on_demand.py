"""The text that a model gets only when it asks: bodies of skills and agents, and nested files."""

import os
import re
from collections.abc import Iterator

from blake3 import blake3

from shelfscope.base.encoding import to_text
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Context
from shelfscope.sources.entries import Entry, PartKind, Status
from shelfscope.sources.file_cache import FileCache

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n.*?^---[ \t]*\n?", re.DOTALL | re.MULTILINE)
_WITH_BODIES = (PartKind.SKILL, PartKind.COMMAND, PartKind.AGENT)
_MAX_FILES_OF_A_SKILL, _MAX_BYTES_SHOWN = 500, 200_000


def _files_below(cache: FileCache, folder: str) -> Iterator[str]:
    pending, found = [folder], 0
    while pending and found < _MAX_FILES_OF_A_SKILL:
        current = pending.pop()
        if listing := cache.listing(current):
            yield from (os.path.join(current, name) for name in listing.files)
            found += len(listing.files) + 1
            inner = set(listing.folders) - {".git", "node_modules", "__pycache__", ".venv"}
            pending += (os.path.join(current, name) for name in sorted(inner))


def _text(host_env: HostEnvironment, file: str) -> str:
    """A file's text for a diff, or its size and hash if it is large or is not text."""
    data = host_env.data(file) or b""
    if len(data) <= _MAX_BYTES_SHOWN:
        text = to_text(data)
        if "\0" not in text:
            return text.replace("\r\n", "\n").strip() + "\n"
    return f"{len(data):,} bytes, with the hash {blake3(data).hexdigest(6)}\n"


def _texts_of(
    entry: Entry, host_env: HostEnvironment, is_catalog: bool
) -> Iterator[tuple[str, str]]:
    if entry.kind is PartKind.INSTRUCTIONS and entry.cause.is_on_demand:
        yield f"{entry.name} (not sent at the start)", _text(host_env, entry.file)
    is_hidden = entry.cause.code == "skill-hidden"
    is_loaded = entry.admitted if is_catalog else entry.status is not Status.LEFT_OUT or is_hidden
    if entry.kind in _WITH_BODIES and is_loaded:
        body = _FRONT_MATTER.sub("", _text(host_env, entry.file), 1)
        yield f"body of {entry.label}", body.strip() + "\n"
        folder, name = os.path.split(entry.file)
        for file in _files_below(host_env.cache, folder) if name == "SKILL.md" else ():
            if file != entry.file:
                yield f"{os.path.relpath(file, folder)} of {entry.label}", _text(host_env, file)


def with_bodies(
    old: Context, new: Context, host_envs: tuple[HostEnvironment, HostEnvironment]
) -> tuple[Context, Context]:
    """Both contexts, with that text in `extras`. A new or removed skill's body is left out."""
    shared = {entry.label for entry in old.entries} & {entry.label for entry in new.entries}
    sides = []
    for context, host_env in zip((old, new), host_envs, strict=True):
        texts: dict[str, str] = {}
        for entry in context.entries:
            if entry.label in shared or entry.kind is PartKind.INSTRUCTIONS:
                for title, text in _texts_of(entry, host_env, context.is_catalog):
                    texts[title] = texts.get(title, "") + text
        sides.append(context._replace(extras=texts))
    return sides[0], sides[1]
