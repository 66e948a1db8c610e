"""Texts to vectors, kept by their content in memory and in the user's cache folder."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import onnxruntime
from blake3 import blake3
from numpy.typing import NDArray
from tokenizers import Tokenizer

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.own_folders import in_cache
from shelfscope.catalog.search.model_files import TOKENIZER, Progress, weights_in

Vector: TypeAlias = NDArray[np.float32]
_MOST_TOKENS, _MOST_CHARACTERS = 256, 4000
_SAVED_EVERY = 256


@contextlib.contextmanager
def _cache() -> Iterator[sqlite3.Connection]:
    """The cache can always be deleted, and one that cannot be used is done without."""
    folder = in_cache()
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        db = sqlite3.connect(os.path.join(folder, "vectors.db"))
    except (OSError, sqlite3.Error):
        db = sqlite3.connect(":memory:")
    with contextlib.closing(db), contextlib.suppress(sqlite3.Error), db:
        yield db


class Embedder:
    """Each text is run alone: in a quantised model, a batch's other texts would move its vector."""

    def __init__(self, folder: str) -> None:
        weights, options = weights_in(folder) or folder, onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        try:
            self._tokenizer = Tokenizer.from_file(os.path.join(folder, TOKENIZER))
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        except Exception as error:
            recovery = "Delete that folder and run `shelfscope fetch-model`."
            raise AxError(E_CONFIG, "load the model", f"{folder}: {error}", recovery) from None
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._identity = blake3().update_mmap(weights).digest()
        self._known: dict[str, Vector] = {}

    def vector(self, text: str) -> Vector:
        """The mean of the tokens' vectors, at length 1."""
        ids = np.array(
            [self._tokenizer.encode(text[:_MOST_CHARACTERS].encode(errors="replace").decode()).ids],
            dtype=np.int64,
        )
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        mean = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0].mean(0)
        return np.asarray(mean / np.linalg.norm(mean), dtype=np.float32)

    def _key(self, text: str) -> bytes:
        return blake3(text.encode(errors="replace"), key=self._identity).digest(16)

    def vectors(self, texts: Sequence[str]) -> Vector:
        """One row for each text. Only those that no cache holds are embedded."""
        known = {text: self._known[text] for text in texts if text in self._known}
        with _cache() as db:
            for text in set(texts) - known.keys():
                for (data,) in db.execute(
                    "SELECT vector FROM vectors WHERE key = ?", (self._key(text),)
                ):
                    known[text] = np.frombuffer(data, dtype=np.float32)
        missing = list(set(texts) - known.keys())
        Progress.done, Progress.total = 0, len(missing)
        for start in range(0, len(missing), _SAVED_EVERY):
            some = missing[start : start + _SAVED_EVERY]
            for text in some:
                if Progress.is_abandoned:
                    raise AxError(E_CONFIG, "embed the entries", "the app was closed", "")
                known[text] = self.vector(text)
                Progress.done += 1
            with _cache() as db:
                db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
                db.executemany(
                    "REPLACE INTO vectors VALUES (?,?)",
                    [(self._key(t), known[t].tobytes()) for t in some],
                )
        self._known, Progress.total = known, 0
        return np.stack([known[text] for text in texts])


embedder = lru_cache(maxsize=1)(Embedder)
