"""Which files a check leaves out: those that are excluded, and those that git ignores."""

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
            # As git does, pass over a pattern that means nothing.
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
    """The deepest file with a word on `path` decides."""
    for folder, spec in reversed(rules):
        if path.startswith(folder):
            verdict = spec.check_file(path[len(folder) :]).include
            if verdict is not None:
                return verdict
    return False


class Scope:
    """A PATH is checked even if git ignores it. `exclude` maps a folder to patterns from there."""

    def __init__(
        self, cache: FileCache, paths: Sequence[str], exclude: Sequence[tuple[str, Sequence[str]]]
    ) -> None:
        self._cache, self._paths, self._prefixes = cache, paths, tuple(map(as_prefix, paths))
        self._excluded = [_rules(folder, patterns) for folder, patterns in exclude if patterns]
        self._folders: dict[str, tuple[bool, _Rules]] = {}

    def _folder(self, folder: str) -> tuple[bool, _Rules]:
        """Whether git ignores the folder, and the rules that hold inside it."""
        if folder not in self._folders:
            parent = os.path.dirname(folder)
            is_inside = as_prefix(parent).startswith(self._prefixes)
            is_ignored = False
            rules: _Rules = ()
            if is_inside and parent != folder:
                is_ignored, rules = self._folder(parent)
                is_ignored = is_ignored or _matches(rules, folder + os.sep)
            elif _is_below_a_repositorys_top(folder):
                rules = self._folder(parent)[1]
                rules = () if _matches(rules, folder + os.sep) else rules
            self._folders[folder] = is_ignored, rules + _gitignore(self._cache, folder)
        return self._folders[folder]

    def holds(self, file: str) -> bool:
        if self._excluded and any(_matches(rules, file) for rules in self._excluded):
            return False
        if file in self._paths or not file.startswith(self._prefixes):
            return True
        is_ignored, rules = self._folder(os.path.dirname(file))
        return not is_ignored and not _matches(rules, file)

    def narrowed(self, snapshot: Snapshot) -> Snapshot:
        """Without the files that are left out, so that nothing clashes with one of them."""
        whole = snapshot.workspace
        shelves = tuple(
            tuple(doc for doc in shelf if self.holds(doc.file)) for shelf in whole.shelves
        )
        manifests = tuple(pair for pair in whole.manifests if self.holds(pair[0].path))
        if (shelves, manifests) == (whole.shelves, whole.manifests):
            return snapshot
        return assemble(
            whole._replace(shelves=shelves, manifests=manifests), snapshot.options, snapshot.live
        )


def _is_below_a_repositorys_top(folder: str) -> bool:
    above = folder
    while not os.path.exists(os.path.join(above, ".git")):
        if os.path.dirname(above) == above:
            return False
        above = os.path.dirname(above)
    return above != folder
