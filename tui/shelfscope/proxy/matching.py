"""Decides whether a request is the same as a recorded one, and where the two differ."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from blake3 import blake3

from shelfscope.base.jsontext import MAX_DEPTH, Record, pruned

# Ids that a client makes anew for each run, and that the model never sees.
_RUN_IDS = {"metadata", "client_metadata", "prompt_cache_key", "user_prompt_id", "session_id"}
# Where a request's own keys are. Gemini's sign-in wraps the request in another object.
_TOP_LEVELS = ("", "/request")


class Difference(NamedTuple):
    """One value that differs between two requests.

    `pointer` is a JSON pointer into the body, or "path" for the last step of the URL's path. `old`
    and `new` are the masked texts. Each is None if that request has no such value.
    """

    pointer: str
    old: str | None
    new: str | None

    @property
    def old_lines(self) -> list[str]:
        return [] if self.old is None else self.old.split("\n")

    @property
    def new_lines(self) -> list[str]:
        return [] if self.new is None else self.new.split("\n")

    @property
    def changed_lines(self) -> int:
        """How many lines are on one side only."""
        return len(set(self.old_lines) ^ set(self.new_lines))


class Matcher:
    """Compares requests, ignoring the order of keys, ids of the run, and what `masks` match."""

    def __init__(self, masks: Sequence[re.Pattern[str]] = ()) -> None:
        self._masks = masks

    def digest(self, path: str, body: Record) -> bytes:
        """A key that is equal for two requests if they match."""
        return blake3(json.dumps(self.values(path, body)).encode()).digest()

    def values(self, path: str, body: Record) -> dict[str, str]:
        """Each value that is compared, by its pointer."""
        # Gemini names the model in the path.
        found = {"path": path.rpartition("/")[2], **dict(_leaves(pruned(body, MAX_DEPTH), ""))}
        return {pointer: self._masked(text) for pointer, text in found.items()}

    def _masked(self, text: str) -> str:
        for mask in self._masks:
            text = mask.sub("‹masked›", text)
        return text


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> tuple[Difference, ...]:
    """The differences between the `values` of two requests."""
    every = (Difference(pointer, old.get(pointer), new.get(pointer)) for pointer in {**old, **new})
    return tuple(each for each in every if each.old != each.new)


def _leaves(value: object, pointer: str) -> Iterator[tuple[str, str]]:
    """Each innermost value of some JSON as text, after its pointer. Keys come in sorted order."""
    if isinstance(value, dict) and value:
        ignored = _RUN_IDS if pointer in _TOP_LEVELS else set()
        for key in sorted(value.keys() - ignored):
            step = key.replace("~", "~0").replace("/", "~1")
            yield from _leaves(value[key], f"{pointer}/{step}")
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _leaves(item, f"{pointer}/{index}")
    elif isinstance(value, str):
        yield pointer, value
    else:
        yield pointer, json.dumps(value)
