"""Decides which files `check` skips: excluded files, and files that git ignores."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from shelfscope.base.findings import as_prefix
from shelfscope.gate.ignored_files import ignored_below
from shelfscope.sources.assemble import assemble
from shelfscope.sources.file_cache import FileCache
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


def _matches(rules: _Rules, path: str) -> bool:
    return any(path.startswith(at) and spec.match_file(path[len(at) :]) for at, spec in rules)


class Scope:
    """The files to check. A PATH on the command line is included even if git ignores it.

    `exclude` holds pairs of a folder and patterns that are relative to it.
    """

    def __init__(
        self, cache: FileCache, paths: Sequence[str], exclude: Sequence[tuple[str, Sequence[str]]]
    ) -> None:
        self._cache, self._paths, self._prefixes = cache, paths, tuple(map(as_prefix, paths))
        self._excluded = [_rules(folder, patterns) for folder, patterns in exclude if patterns]
        self._ignored = lru_cache(ignored_below)

    def _is_ignored(self, file: str) -> bool:
        """It asks the nearest repository, or else asks in the PATH that holds the file."""
        chain, folder = [file], os.path.dirname(file)
        while folder not in self._paths and not self._cache.holds(folder, ".git"):
            chain.append(folder)
            folder = os.path.dirname(folder)
        is_in_ignored_repository = folder not in self._paths and self._is_ignored(folder)
        return is_in_ignored_repository or not self._ignored(folder).isdisjoint(chain)

    def includes(self, file: str) -> bool:
        if any(_matches(rules, file) for rules in self._excluded):
            return False
        return file in self._paths or not (
            file.startswith(self._prefixes) and self._is_ignored(file)
        )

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
