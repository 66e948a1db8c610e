"""What counts only once a model asks: a skill's or an agent's body and keys, and nested files."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from blake3 import blake3

from shelfscope.base.encoding import to_text
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import pretty
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Context
from shelfscope.sources.entries import PICKED_KINDS, Entry, PartKind, Status
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.formats.front_matter import read_front_matter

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


def diff_text_of(data: bytes) -> str:
    """A file's text for a diff, or its size and hash if it is large or is not text."""
    if len(data) <= _MAX_BYTES_SHOWN:
        text = to_text(data)
        if "\0" not in text:
            return text.replace("\r\n", "\n").strip() + "\n"
    return f"{len(data):,} bytes, with the hash {blake3(data).hexdigest(6)}\n"


def keys_and_body(text: str, left_out: Collection[str] = ()) -> tuple[str, str]:
    """The front matter with one line for each key, in order of name, and the text below it."""
    found = _FRONT_MATTER.match(text)
    if not found:
        return "", text
    body = text[found.end() :].strip() + "\n"
    try:
        matter = read_front_matter(found[0], "")
    except Unreadable:
        matter = None
    if matter is None:
        return found[0], body
    lines = [
        f"{key}: {value if isinstance(value, str) else pretty(value, None)}".rstrip() + "\n"
        for key, value in matter.fields.items()
        if key not in left_out
    ]
    return "".join(sorted(lines)), body


def _is_loaded(entry: Entry, is_catalog: bool) -> bool:
    if is_catalog:
        return entry.admitted
    return entry.status is not Status.LEFT_OUT or entry.cause.code == "skill-hidden"


def _files_beside(entry: Entry, cache: FileCache) -> list[str]:
    """The other files of a skill's folder."""
    folder, name = os.path.split(entry.file)
    if name != "SKILL.md":
        return []
    return [file for file in _files_below(cache, folder) if file != entry.file]


def files_compared(context: Context, cache: FileCache) -> set[str]:
    """The files whose text is in this context, or is added to it by `with_bodies`."""
    files = {part.source for part in context.parts if part.source}
    for entry in context.entries:
        if entry.kind in PICKED_KINDS and _is_loaded(entry, context.is_catalog):
            files.update([entry.file, *_files_beside(entry, cache)])
        elif entry.kind is PartKind.INSTRUCTIONS and entry.cause.is_on_demand:
            files.add(entry.file)
    return files


def _texts_of(
    entry: Entry, host_env: HostEnvironment, is_catalog: bool, keys_left_out: Collection[str]
) -> Iterator[tuple[str, str, str]]:
    """The title, the file and the text of each thing that the entry gives on demand."""

    def text_of(file: str) -> str:
        return diff_text_of(host_env.data(file) or b"")

    if entry.kind is PartKind.INSTRUCTIONS and entry.cause.is_on_demand:
        yield f"{entry.name} (not sent at the start)", entry.file, text_of(entry.file)
    if entry.kind in _WITH_BODIES and _is_loaded(entry, is_catalog):
        keys, body = keys_and_body(text_of(entry.file), keys_left_out)
        yield f"front matter of {entry.label}", entry.file, keys
        yield f"body of {entry.label}", entry.file, body
        folder = os.path.dirname(entry.file)
        for file in _files_beside(entry, host_env.cache):
            yield f"{os.path.relpath(file, folder)} of {entry.label}", file, text_of(file)


def _with_new_descriptions(old: Context, new: Context) -> set[str]:
    """The labels of the entries whose description differs as the model gets it."""
    before, after = (
        {e.label: e.disclosure if e.admitted else e.shown for e in side.entries}
        for side in (old, new)
    )
    return {label for label in before.keys() & after.keys() if before[label] != after[label]}


def _labels(context: Context) -> set[str]:
    """The labels of the host's entries, without the skills that lie in another host's folder."""
    return {entry.label for entry in context.entries if entry.cause.code != "wrong-folder"}


def with_bodies(
    old: Context, new: Context, host_envs: tuple[HostEnvironment, HostEnvironment]
) -> tuple[Context, Context]:
    """Both contexts, with that text in `extras`. A new or removed skill's body is left out."""
    shared = _labels(old) & _labels(new)
    # The diff already has a section for these descriptions.
    described = _with_new_descriptions(old, new)
    sides = []
    for context, host_env in zip((old, new), host_envs, strict=True):
        copies = defaultdict[str, list[str]](list)
        files: dict[str, str] = {}
        for entry in context.entries:
            if entry.label in shared or entry.kind is PartKind.INSTRUCTIONS:
                left_out = ["description"] if entry.label in described else []
                for title, file, text in _texts_of(entry, host_env, context.is_catalog, left_out):
                    # An equal copy of a skill tells the model nothing more.
                    if text not in copies[title]:
                        copies[title].append(text)
                        files[title] = file
        texts = {title: "".join(each) for title, each in copies.items()}
        sides.append(context._replace(extras=texts, files_of_extras=files))
    return sides[0], sides[1]
