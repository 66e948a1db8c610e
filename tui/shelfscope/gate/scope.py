"""Decides which files `check` skips: excluded files, and files that git ignores."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from shelfscope.sources.assemble import assemble
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.files import SKILL_LIMIT, decode, read_bytes
from shelfscope.sources.findings import Unreadable, as_prefix
from shelfscope.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_Rules = tuple[tuple[str, "GitIgnoreSpec"], ...]


def _rules(folder: str, patterns: Sequence[str]) -> _Rules:
    if not patterns:
        return ()
    from pathspec import GitIgnoreSpec

    def is_valid(pattern: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([pattern])
        except ValueError:
            # Skip an invalid pattern, as git does.
            return False
        return True

    return ((as_prefix(folder), GitIgnoreSpec.from_lines(filter(is_valid, patterns))),)


def _gitignore(cache: FileCache, folder: str) -> _Rules:
    if not cache.holds(folder, ".gitignore"):
        return ()
    try:
        text = decode(read_bytes(os.path.join(folder, ".gitignore"), SKILL_LIMIT))
    except Unreadable:
        return ()
    return _rules(folder, text.split("\n"))


def _matches(rules: _Rules, path: str) -> bool:
    """Whether `path` is ignored. The deepest .gitignore with a matching pattern decides."""
    for folder, spec in reversed(rules):
        if path.startswith(folder):
            is_ignored = spec.check_file(path[len(folder) :]).include
            if is_ignored is not None:
                return is_ignored
    return False


class Scope:
    """The files to check. A PATH on the command line is included even if git ignores it.

    `exclude` holds pairs of a folder and patterns that are relative to it.
    """

    def __init__(
        self, cache: FileCache, paths: Sequence[str], exclude: Sequence[tuple[str, Sequence[str]]]
    ) -> None:
        self._cache, self._paths, self._prefixes = cache, paths, tuple(map(as_prefix, paths))
        self._excluded = [_rules(folder, patterns) for folder, patterns in exclude if patterns]
        self._folders: dict[str, tuple[bool, _Rules]] = {}

    def _folder(self, folder: str) -> tuple[bool, _Rules]:
        """Whether git ignores the folder, and the rules that apply inside it."""
        if folder not in self._folders:
            parent = os.path.dirname(folder)
            is_inside = as_prefix(parent).startswith(self._prefixes)
            is_ignored = False
            rules: _Rules = ()
            if is_inside and parent != folder:
                is_ignored, rules = self._folder(parent)
                is_ignored = is_ignored or _matches(rules, folder + os.sep)
            elif _is_repository_subfolder(folder):
                rules = self._folder(parent)[1]
                rules = () if _matches(rules, folder + os.sep) else rules
            self._folders[folder] = is_ignored, rules + _gitignore(self._cache, folder)
        return self._folders[folder]

    def includes(self, file: str) -> bool:
        if self._excluded and any(_matches(rules, file) for rules in self._excluded):
            return False
        if file in self._paths or not file.startswith(self._prefixes):
            return True
        is_ignored, rules = self._folder(os.path.dirname(file))
        return not is_ignored and not _matches(rules, file)

    def narrowed(self, snapshot: Snapshot) -> Snapshot:
        """The snapshot without the skipped files, so that they cause no name clashes."""
        whole = snapshot.workspace
        shelves = tuple(
            tuple(doc for doc in shelf if self.includes(doc.file)) for shelf in whole.shelves
        )
        manifests = tuple(pair for pair in whole.manifests if self.includes(pair[0].path))
        if (shelves, manifests) == (whole.shelves, whole.manifests):
            return snapshot
        return assemble(
            whole._replace(shelves=shelves, manifests=manifests), snapshot.options, snapshot.live
        )


def _is_repository_subfolder(folder: str) -> bool:
    above = folder
    while not os.path.exists(os.path.join(above, ".git")):
        if os.path.dirname(above) == above:
            return False
        above = os.path.dirname(above)
    return above != folder
