"""Finds the few files of a folder that share words with a prompt. It starts no program."""

import os
import re
import string
import threading
import time
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count, islice, pairwise
from weakref import WeakSet

from pathspec import GitIgnoreSpec

from shelfscope.base.encoding import to_text
from shelfscope.base.files import MIB, read_bytes
from shelfscope.base.findings import Unreadable
from shelfscope.prompts.blame.fragments import CODE, DATA

FILE_LIMIT, SIZE_LIMIT, TOTAL_LIMIT = 100_000, MIB, 256 * MIB
_SUFFIXES = (
    ".md", ".mdx", ".mdc", ".markdown", ".txt", ".prompt", ".prompty", ".j2", ".jinja", ".jinja2",
    ".hbs", ".handlebars", ".mustache", ".liquid", ".tmpl", ".tpl", ".template", ".xml", ".baml",
    ".rst", ".adoc", ".html", ".csv", ".tsv", ".sql", ".sh", ".css", ".ini", ".cfg", *CODE, *DATA,
)  # fmt: skip
_SKIPPED = {".git", "node_modules", "__pycache__", "site-packages", ".mypy_cache", ".next"}
_MARKS = string.punctuation.replace("_", "").encode()
_MARKS_TO_SPACES = bytes.maketrans(_MARKS, b" " * len(_MARKS))
_LINE_END_ESCAPE = rb"\n"
# A word this long is rare enough to count alone. Chinese and Japanese phrases are one word here.
_LONG_WORD = 12
# After a walk, the index is trusted for one second for each this many files.
_FILES_PER_SECOND_OF_REST = 500
# Sorting the clues makes a search quick, but costs as much as dozens of searches without it.
_SEARCHES_BEFORE_SORTING = 30
_BUCKETS, _NUMBER_BITS = 65_521, 2**24 - 1

# The .gitignore files that apply in a folder, deepest first, each after its own folder.
_Rules = tuple[tuple[str, GitIgnoreSpec], ...]


def _read(path: str) -> str:
    try:
        return to_text(read_bytes(path, SIZE_LIMIT))
    except Unreadable:
        return ""


def _with_rules_of(folder: str, rules: _Rules) -> _Rules:
    lines = []
    for line in _read(os.path.join(folder, ".gitignore")).splitlines():
        try:
            GitIgnoreSpec.from_lines([line])
            lines.append(line)
        except (ValueError, re.error):
            # Git skips a pattern that is not valid.
            continue
    return ((folder, GitIgnoreSpec.from_lines(lines)), *rules) if lines else rules


def _is_ignored(path: str, rules: _Rules) -> bool:
    for folder, spec in rules:
        verdict = spec.check_file(path[len(folder) + 1 :]).include
        if verdict is not None:
            return verdict
    return False


def _rules_above(folder: str) -> _Rules:
    """Those of the folders between this one and the top of its repository."""
    parent = os.path.dirname(folder)
    if parent == folder or os.path.exists(os.path.join(folder, ".git")):
        return ()
    if not (above := _rules_above(parent)) and not os.path.exists(os.path.join(parent, ".git")):
        return ()
    return _with_rules_of(parent, above) or ((parent, GitIgnoreSpec([])),)


def _files_below(root: str) -> Iterator[tuple[str, _Rules]]:
    """Nearest first. Ignored folders are not entered, and nor are links to folders."""
    above = _rules_above(root)
    queue = deque([(root, () if _is_ignored(root + "/", above) else above)])
    while queue:
        folder, rules = queue.popleft()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        names = {entry.name for entry in entries}
        if "pyvenv.cfg" in names and folder != root:
            continue
        rules = _with_rules_of(folder, rules) if ".gitignore" in names else rules
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry.path, rules
            elif entry.name not in _SKIPPED and not _is_ignored(entry.path + "/", rules):
                queue.append((entry.path, rules))


def project_files(folder: str) -> Iterator[str]:
    """The files below a folder, without dependencies and without those that git would ignore."""
    return (path for path, rules in _files_below(folder) if not _is_ignored(path, rules))


def _words(data: bytes) -> list[bytes]:
    return data.replace(_LINE_END_ESCAPE, b" ").translate(_MARKS_TO_SPACES).split()


def _clues(words: Sequence[bytes]) -> set[int]:
    """The hashes of each pair of words, and of each word that is rare enough to count alone."""
    long_words = (word for word in words if len(word) >= _LONG_WORD)
    return {*map(hash, pairwise(words)), *map(hash, long_words)}


class FolderIndex:
    """Which files of a folder hold which words. A file is read again only if it has changed."""

    def __init__(self, folder: str) -> None:
        # False if the last walk stopped at one of its limits.
        self.is_complete = True
        self._folder, self._lock = folder, threading.Lock()
        # Each entry is a clue's hash, with a file's number in place of the low bits. Sets of
        # hashes would take ten times the memory.
        self._buckets: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))
        # The clues of each file that is not in the buckets yet.
        self._unsorted: dict[int, array[int]] = {}
        self._searches = 0
        self._numbers = count()
        self._versions: dict[tuple[str, int, int], int] = {}
        self._files: dict[int, tuple[str, _Rules]] = {}
        self._ignored: dict[int, bool] = {}
        self._next_walk = 0.0

    def refresh(self) -> None:
        """Walks the folder, unless it is large and was walked a moment ago."""
        with self._lock:
            if time.monotonic() < self._next_walk:
                return
            known, self._versions = self._versions, {}
            self._files, self._ignored, self.is_complete = {}, {}, True
            total = seen = 0
            for seen, (path, rules) in enumerate(_files_below(self._folder)):
                if seen >= FILE_LIMIT or total > TOTAL_LIMIT:
                    self.is_complete = False
                    break
                if path.lower().endswith(_SUFFIXES) and (version := _version(path)):
                    number = known[version] if version in known else self._add(path)
                    self._versions[version], self._files[number] = number, (path, rules)
                    total += version[2]
            self._next_walk = time.monotonic() + seen // _FILES_PER_SECOND_OF_REST

    def _add(self, path: str) -> int:
        number, words = next(self._numbers), _words(_read(path).encode())
        # Any word may be the name of a tool.
        self._unsorted[number] = array("q", [*map(hash, pairwise(words)), *map(hash, set(words))])
        return number

    def _sort_into_buckets(self) -> None:
        while self._unsorted:
            number, clues = self._unsorted.popitem()
            for clue in set(clues):
                self._buckets[clue % _BUCKETS].append(clue & ~_NUMBER_BITS | number)

    def _holders(self, clues: set[int]) -> Iterator[list[int]]:
        """For each clue, the numbers of the files that hold it."""
        self._searches += 1
        if self._searches > _SEARCHES_BEFORE_SORTING:
            self._sort_into_buckets()
        scanned = defaultdict(list)
        for number, own in self._unsorted.items():
            for clue in clues.intersection(own):
                scanned[clue].append(number)
        for clue in clues:
            high = clue & ~_NUMBER_BITS
            # The high bits cancel out only in the entries of this clue.
            numbers = [entry ^ high for entry in self._buckets.get(clue % _BUCKETS, ())]
            yield [number for number in (*numbers, *scanned[clue]) if number in self._files]

    def search(self, texts: Iterable[str], names: Iterable[str] = (), most: int = 150) -> list[str]:
        """The files that share the rarest words with `texts` or hold one of `names`, best first."""
        clues = {hash(word) for name in names for word in _words(name.encode(errors="replace"))}
        for text in texts:
            clues |= _clues(_words(text.encode(errors="replace")))
        scores: defaultdict[int, float] = defaultdict(float)
        with self._lock:
            for holders in self._holders(clues):
                for number in holders:
                    scores[number] += 1 / len(holders)
            ranked = sorted(scores, key=lambda n: (-round(scores[n], 6), self._files[n][0]))
            return [self._files[n][0] for n in islice(filter(self._is_kept, ranked), most)]

    def _is_kept(self, number: int) -> bool:
        """Whether git would keep the file. That is slow to tell, so it is asked last."""
        if number not in self._ignored:
            self._ignored[number] = _is_ignored(*self._files[number])
        return not self._ignored[number]

    def expire(self) -> None:
        """Makes the next `refresh` walk the folder."""
        self._next_walk = 0.0


def _version(path: str) -> tuple[str, int, int] | None:
    """A file's path, time of change and size. None if it is missing or too large."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (path, status.st_mtime_ns, status.st_size) if status.st_size <= SIZE_LIMIT else None


_in_use: WeakSet[FolderIndex] = WeakSet()


@lru_cache(maxsize=4)
def _index(folder: str) -> FolderIndex:
    index = FolderIndex(folder)
    _in_use.add(index)
    return index


def index_of(folder: str) -> FolderIndex:
    """The folder's index, which is kept between calls and brought up to date."""
    index = _index(folder)
    index.refresh()
    return index


def forget_searches() -> None:
    """Call this after a file was saved, so that the next search sees the change."""
    for index in list(_in_use):
        index.expire()
