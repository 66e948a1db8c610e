"""Keeps each version of a source file while a recording is made."""

import os
import time
from typing import NamedTuple

from blake3 import blake3

from shelfscope.analysis.edits.old_sources import read_source
from shelfscope.analysis.edits.texts import stored_path
from shelfscope.base.findings import Unreadable
from shelfscope.prompts.edits.remembered import RememberedFile, digest_of, squashed
from shelfscope.prompts.edits.scanning import nodes_of
from shelfscope.runs.recordings.sources import Sources, Version, pieces_of, with_texts


def _with_all_text(file: str, text: str) -> RememberedFile:
    """A file with the text of every piece. This stays in memory: only what is sent is stored."""
    try:
        nodes = tuple(nodes_of(file, text))
    except Unreadable:
        nodes = ()
    return RememberedFile(file, digest_of(text), nodes)


def modified_ms(path: str) -> float:
    """When a file was last saved, in Unix milliseconds, or 0 if it is gone."""
    try:
        return os.path.getmtime(path) * 1000
    except OSError:
        return 0


class _Kept(NamedTuple):
    """The newest version of a file. `unsent` has the pieces that no request has had yet."""

    id: str
    digest: str
    modified_ms: float
    unsent: dict[int, str]


class Versions:
    """The newest version of each file that was asked for. New ones are added to a `Sources`."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._kept: dict[str, _Kept] = {}

    def id_of(self, path: str, time_ms: float, into: Sources, is_program: bool = False) -> str:
        """The id of the file as it is now, for a request of this time. Empty if unreadable."""
        kept, modified = self._kept.get(path), modified_ms(path)
        if kept and kept.modified_ms == modified:
            return kept.id
        try:
            text = read_source(path)
        except Unreadable:
            text = None
        if text is None:
            return ""
        if kept and kept.digest == digest_of(text):
            self._kept[path] = kept._replace(modified_ms=modified)
            return kept.id
        whole = _with_all_text(stored_path(path, self._folder), text)
        version_id = blake3(ascii((path, time.time_ns())).encode()).hexdigest(4)
        is_late = 0 < time_ms < modified <= time.time() * 1000
        version = Version(version_id, time_ms, with_texts(whole, {}), is_program, is_late)
        into.versions.append(version)
        self._kept[path] = _Kept(version_id, whole.digest, modified, _texts_of(whole))
        return version_id

    def add_sent_text(self, path: str, sent: str, into: Sources) -> None:
        """Add the file's pieces that are in `sent`, which is `squashed`, and were not before."""
        if kept := self._kept.get(path):
            found = [n for n, text in kept.unsent.items() if squashed(text) in sent]
            for n in found:
                into.texts.setdefault(kept.id, {})[n] = kept.unsent.pop(n)


def _texts_of(file: RememberedFile) -> dict[int, str]:
    return {n: piece.text for n, piece in enumerate(pieces_of(file)) if piece.text is not None}
