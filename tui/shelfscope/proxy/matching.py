"""Decides whether a request is the same as a recorded one, and where the two differ."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, NamedTuple

import msgspec
from blake3 import blake3

from shelfscope.base.jsontext import MAX_DEPTH, Record, pruned
from shelfscope.base.redaction import HIDDEN
from shelfscope.proxy.result_order import with_results_in_order
from shelfscope.proxy.scrubbed_texts import ScrubbedTexts

MASKED = "‹masked›"
# Stands for a value that one of two requests lacks.
_ABSENT = object()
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
    """Compares requests, ignoring the order of keys, ids of the run, and what `masks` match.

    The results of parallel tool calls may come in any order.

    Where a recorded request was scrubbed, a live one may hold the secret. So give it the recorded
    requests first. The `[redact]` patterns are those of `workspace`.
    """

    def __init__(self, masks: Sequence[re.Pattern[str]] = (), workspace: str = ".") -> None:
        self._masks = masks
        self._scrubbed = ScrubbedTexts(workspace, self._masked)
        # The digest of each message, tool or setting that has been seen, by its key and its JSON.
        self._digests: dict[tuple[str, bytes], bytes] = {}

    def digest(self, path: str, body: Record) -> bytes:
        """A key that is equal for two requests if they match.

        A message is masked and digested once, however many requests repeat it.
        """
        last_step = self._digest_of(_last_step(path), "path")
        return blake3(last_step + self._digest_of_body(with_results_in_order(body), "")).digest()

    def _digest_of_body(self, body: Record, pointer: str) -> bytes:
        hasher = blake3()
        for key in sorted(body.keys() - _RUN_IDS):
            value = body[key]
            is_list = isinstance(value, list)
            hasher.update(json.dumps([key, len(value) if is_list else None]).encode())
            if is_list:
                hasher.update(b"".join(self._digest_of(item, key) for item in value))
            elif isinstance(value, dict) and f"{pointer}/{key}" in _TOP_LEVELS:
                hasher.update(self._digest_of_body(value, f"{pointer}/{key}"))
            else:
                hasher.update(self._digest_of(value, key))
        return hasher.digest()

    def _digest_of(self, value: object, key: str) -> bytes:
        try:
            text = msgspec.json.encode(value)
        except (UnicodeEncodeError, RecursionError):
            # It has a lone surrogate, or is nested too deeply, so there is no key to keep it by.
            return self._new_digest(value, key)
        digest = self._digests.get((key, text))
        if digest is None:
            digest = self._digests[key, text] = self._new_digest(value, key)
        return digest

    def _new_digest(self, value: object, key: str) -> bytes:
        return blake3(json.dumps(self._masked_leaves(value, f"/item/{key}")).encode()).digest()

    def pieces(self, body: Record) -> set[bytes]:
        """The digest of each message, tool and setting. Requests that are alike share most."""
        body = with_results_in_order(body)
        if isinstance(body.get("request"), dict):
            body = body["request"]
        found: set[bytes] = set()
        for key in body.keys() - _RUN_IDS:
            items = body[key] if isinstance(body[key], list) else [body[key]]
            found.update(
                key.encode(errors="replace") + self._digest_of(item, key) for item in items
            )
        return found

    def differences(
        self, old_path: str, old: Record, new_path: str, new: Record
    ) -> tuple[Difference, ...]:
        """What keeps two requests from matching. An inserted item does not shift those after it."""
        old_step, new_step = self._masked(_last_step(old_path)), self._masked(_last_step(new_path))
        found = [Difference("path", old_step, new_step)] if old_step != new_step else []
        bodies = [pruned(with_results_in_order(body), MAX_DEPTH) for body in (old, new)]
        return (*found, *self._differences(bodies[0], bodies[1], ""))

    def _differences(self, old: object, new: object, pointer: str) -> Iterator[Difference]:
        if isinstance(old, dict) and isinstance(new, dict):
            ignored = _RUN_IDS if pointer in _TOP_LEVELS else set()
            for key in sorted((old.keys() | new.keys()) - ignored):
                at = f"{pointer}/{_escaped(key)}"
                yield from self._differences(old.get(key, _ABSENT), new.get(key, _ABSENT), at)
        elif isinstance(old, list) and isinstance(new, list):
            for index, old_item, new_item in self._changed_items(old, new, _key_of(pointer)):
                yield from self._differences(old_item, new_item, f"{pointer}/{index}")
        else:
            before = {} if old is _ABSENT else self._masked_leaves(old, pointer)
            after = {} if new is _ABSENT else self._masked_leaves(new, pointer)
            for at in before | after:
                was, now = before.get(at), after.get(at)
                if was == now:
                    continue
                if was and now and HIDDEN in was:
                    # The secret is not what differs, and must not be printed as if it were.
                    now = self._scrubbed.scrubbed(now, _key_of(at))
                yield Difference(at, was, now)

    def _changed_items(
        self, old: list[Any], new: list[Any], key: str
    ) -> Iterator[tuple[int, object, object]]:
        """Each pair of items that differ, after the new one's index or else the old one's."""
        digests = [[self._digest_of(item, key) for item in items] for items in (old, new)]
        aligned = SequenceMatcher(None, digests[0], digests[1])
        for tag, old_start, old_end, new_start, new_end in aligned.get_opcodes():
            if tag == "equal":
                continue
            for was, now in zip_longest(range(old_start, old_end), range(new_start, new_end)):
                old_item = _ABSENT if was is None else old[was]
                new_item = _ABSENT if now is None else new[now]
                yield was if now is None else now, old_item, new_item

    def text(self, text: str) -> str:
        """A message's text as it is compared."""
        return self._scrubbed.as_recorded(text, "text")

    def _masked_leaves(self, value: object, pointer: str) -> dict[str, str]:
        leaves = _leaves(pruned(value, MAX_DEPTH), pointer)
        return {at: self._scrubbed.as_recorded(text, _key_of(at)) for at, text in leaves}

    def _masked(self, text: str) -> str:
        for mask in self._masks:
            text = mask.sub(MASKED, text)
        return text


def _escaped(key: str) -> str:
    """A key as a step of a JSON pointer."""
    return key.replace("~", "~0").replace("/", "~1")


def _key_of(pointer: str) -> str:
    """The last key of an object in a pointer."""
    return next((step for step in reversed(pointer.split("/")) if not step.isdigit()), "")


def _last_step(path: str) -> str:
    """The part of a URL's path that is compared. Gemini names the model there."""
    return path.rpartition("/")[2]


def _leaves(value: object, pointer: str) -> Iterator[tuple[str, str]]:
    """Each innermost value of some JSON as text, after its pointer. Keys come in sorted order."""
    if isinstance(value, dict) and value:
        ignored = _RUN_IDS if pointer in _TOP_LEVELS else set()
        for key in sorted(value.keys() - ignored):
            yield from _leaves(value[key], f"{pointer}/{_escaped(key)}")
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _leaves(item, f"{pointer}/{index}")
    elif isinstance(value, str):
        yield pointer, value
    else:
        yield pointer, json.dumps(value)
