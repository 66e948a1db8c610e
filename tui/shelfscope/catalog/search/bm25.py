"""The default ranking: BM25 on an in-memory SQLite FTS5 table, with Porter stemming."""

import heapq
import math
import re
import sqlite3
import threading
import weakref
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from shelfscope.catalog.index import Listed
from shelfscope.catalog.search.ranking import WORD, Hit
from shelfscope.catalog.search.terms import STOP_WORDS, content, parameter_text, terms

# The weights of a term in the name, in the description and in the parameters.
_WEIGHTS = "2.0, 1.0, 0.5"
_TYPO_WEIGHT = 0.5
_SHORTEST_TYPO = 4
_MOST_WORDS = 64
_CACHED_WORDS = 128
_NAME_LIKE = re.compile(r"\w[\w.:/-]*\w|\w")


@lru_cache(maxsize=16384)
def _columns(entry: Listed) -> tuple[str, str, str]:
    names, prose = parameter_text(entry.schema)
    return (
        " ".join(terms(entry.name, identifiers=True)),
        " ".join(content(terms(entry.disclosure))),
        " ".join(content(terms(names, identifiers=True) + terms(prose))),
    )


def _squashed(name: str) -> str:
    return "".join(WORD.findall(name.lower()))


def _within_a_typo(word: str, choices: Sequence[str]) -> list[tuple[str, int, int]]:
    """Each choice that is one insertion, deletion, change or swap away, its distance and place."""
    slack = int(len(word) >= _SHORTEST_TYPO)
    return process.extract(word, choices, scorer=OSA.distance, score_cutoff=slack, limit=None)


class Bm25:
    """An index of some entries. Threads may share it."""

    def __init__(self, entries: Sequence[Listed]) -> None:
        # Rows are in label order, so the lower row wins a tie.
        self._entries = sorted(entries, key=lambda entry: entry.label)
        rows = [(row, *_columns(entry)) for row, entry in enumerate(self._entries)]
        self._name_words = sorted({word for row in rows for word in row[1].split()} - STOP_WORDS)
        self._squashed = [_squashed(entry.name) for entry in self._entries]
        self._rows_named: dict[str, list[int]] = defaultdict(list)
        for row, entry in enumerate(self._entries):
            self._rows_named[entry.name.lower()].append(row)
        self._cache: dict[str, dict[int, float]] = {}
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute(
            "CREATE VIRTUAL TABLE t USING fts5(name, about, params, content='',"
            " tokenize='porter unicode61 remove_diacritics 2')"
        )
        self._db.executemany("INSERT INTO t(rowid, name, about, params) VALUES (?,?,?,?)", rows)
        self._db.commit()

    def _parts(self, asked: str, kept: set[int]) -> dict[str, dict[int, float]]:
        """What each word gives each row. The rows in `kept` will be listed whatever they score."""
        words = terms(asked, identifiers=True)
        parts: dict[str, dict[int, float]] = {}
        with self._lock:
            for word in list(dict.fromkeys(content(words) or words))[:_MOST_WORDS]:
                if points := self._points(word):
                    parts[word] = points
                    continue
                for meant, _, _ in _within_a_typo(word, self._name_words)[:3]:
                    parts[f"{word}≈{meant}"] = {
                        row: given * _TYPO_WEIGHT for row, given in self._points(meant).items()
                    }
        return parts

    def search(self, asked: str, limit: int) -> list[Hit]:
        named, mentioned = self._named(asked)
        parts = self._parts(asked, mentioned.union(*named.values()))
        scores: dict[int, float] = defaultdict(float)
        for points in parts.values():
            for row, given in points.items():
                scores[row] += given

        def rank(row: int) -> tuple[float, int]:
            return -scores[row], row

        top = max(scores.values(), default=0.0) + 1
        for why, rows in named.items():
            parts[why] = dict.fromkeys(rows, top * (2 if why == "the name" else 1))
            for row in rows:
                scores[row] += parts[why][row]
        kept = heapq.nsmallest(limit, mentioned, key=rank)
        others = [row for row in heapq.nsmallest(limit, scores, key=rank) if row not in kept]
        return [
            Hit(
                self._entries[row],
                scores[row],
                tuple((word, points[row]) for word, points in parts.items() if row in points),
            )
            for row in sorted([*kept, *others][:limit], key=rank)
        ]

    def _named(self, asked: str) -> tuple[dict[str, set[int]], set[int]]:
        """The rows that go first because the query names them, and those that must be listed.

        A one-word name inside a sentence, such as `search`, is likely just that word: it is always
        listed, but keeps the place that its score gives it.
        """
        mentioned = {
            row
            for token in {*_NAME_LIKE.findall(asked.lower()), *asked.lower().split()}
            for row in self._rows_named.get(token, ())
        }
        named = {
            "the name": {r for r in mentioned if not self._entries[r].name.isalpha()},
            "nearly the name": set(),
        }
        if whole := _squashed(asked.removeprefix("skill ")):
            for _, distance, row in _within_a_typo(whole, self._squashed):
                named["nearly the name" if distance else "the name"].add(row)
        return named, {r for r in mentioned if self._entries[r].name.lower() not in STOP_WORDS}

    def _points(self, word: str) -> dict[int, float]:
        """What one word gives each row that holds it. A word has no quotes, so is no syntax."""
        if word not in self._cache:
            found = self._db.execute(
                f"SELECT rowid, bm25(t, {_WEIGHTS}) FROM t WHERE t MATCH ?", (f'"{word}"',)
            ).fetchall()
            # FTS5 floors the weight of a word that half the rows hold, which in a small Catalog is
            # most words. Its IDF is swapped for log(1 + odds), which is always positive.
            odds = (len(self._entries) - len(found) + 0.5) / (len(found) + 0.5)
            scale = -math.log1p(odds) / (math.log(odds) if odds > 1 else 1e-6)
            if len(self._cache) >= _CACHED_WORDS:
                del self._cache[next(iter(self._cache))]
            self._cache[word] = {row: score * scale for row, score in found}
        return self._cache[word]
