"""Finds the few files of a folder that share words with a prompt. It starts no program."""

import os
import re
import string
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from shelfscope.base.encoding import to_text
from shelfscope.base.files import MIB, read_bytes
from shelfscope.base.findings import Unreadable

FILE_LIMIT, SIZE_LIMIT, TOTAL_LIMIT = 100_000, MIB, 256 * MIB
_MOST_CANDIDATES = 150
_SUFFIXES = (
    ".md", ".mdx", ".mdc", ".markdown", ".txt", ".prompt", ".prompty", ".j2", ".jinja", ".jinja2",
    ".hbs", ".handlebars", ".mustache", ".liquid", ".tmpl", ".tpl", ".template", ".xml", ".baml",
    ".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx",
    ".json", ".jsonc", ".yaml", ".yml", ".toml",
)  # fmt: skip
_SKIPPED = {".git", "node_modules", "__pycache__", "site-packages", ".mypy_cache", ".next"}
_MARKS = string.punctuation.replace("_", "").encode()
_MARKS_TO_SPACES = bytes.maketrans(_MARKS, b" " * len(_MARKS))
_LINE_END_ESCAPE = rb"\n"
# A word this long is rare enough to count alone. Chinese and Japanese phrases are one word here.
_LONG_WORD = 12
_SECONDS_CACHED = 60

# The .gitignore files that apply in a folder, deepest first, each after its own folder.
_Rules = tuple[tuple[str, GitIgnoreSpec], ...]


class Candidates(NamedTuple):
    """`is_complete` is false if the search stopped at one of its limits."""

    files: list[str]
    is_complete: bool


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


def candidates(folder: str, texts: Iterable[str], names: Iterable[str]) -> Candidates:
    """The files that share the rarest pairs of words with `texts`, or that hold one of `names`."""
    lines = [_words(line.encode(errors="replace")) for t in texts for line in t.split("\n")]
    # Numbers are left out, so that prompts which differ only in a clock share one search.
    pairs = {p for line in lines for p in pairwise(line) if not any(map(bytes.isdigit, p))}
    words = {word for line in lines for word in line if len(word) >= _LONG_WORD}
    words.update(word for name in names for word in _words(name.encode(errors="replace")))
    period = int(time.monotonic() / _SECONDS_CACHED)
    return _search(folder, frozenset(pairs), frozenset(words), period)


def forget_searches() -> None:
    """Call this after a file was saved."""
    _search.cache_clear()


@lru_cache(maxsize=16)
def _search(
    folder: str, pairs: frozenset[Sequence[bytes]], words: frozenset[bytes], period: int
) -> Candidates:
    shared: dict[str, tuple[frozenset[object], _Rules]] = {}
    total, is_complete = 0, True
    for seen, (path, rules) in enumerate(_files_below(folder)):
        if seen >= FILE_LIMIT or total > TOTAL_LIMIT:
            is_complete = False
            break
        if path.lower().endswith(_SUFFIXES):
            data = _read(path).encode()
            own, total = _words(data), total + len(data)
            if found := pairs.intersection(pairwise(own)) | words.intersection(own):
                shared[path] = found, rules
    holders = Counter(each for found, _ in shared.values() for each in found)
    ranked = sorted(shared, key=lambda path: -sum(1 / holders[each] for each in shared[path][0]))
    # Matching a path against .gitignore is slower than reading the file, so it is done last.
    kept = (path for path in ranked if not _is_ignored(path, shared[path][1]))
    return Candidates(list(islice(kept, _MOST_CANDIDATES)), is_complete)
