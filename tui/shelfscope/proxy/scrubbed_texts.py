"""Pairs the texts of a live request, which hold secrets, with those of a scrubbed recording."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from shelfscope.base.redaction import HIDDEN, Scrubber
from shelfscope.base.secrets.values import is_distinctive, is_random
from shelfscope.sources.redact_settings import patterns_for


class ScrubbedTexts:
    """The texts with something hidden that have been seen, each under its key in the JSON.

    `masked` applies the user's masks to a text. If nothing was hidden, nothing is scrubbed, so a
    secret that changed is a difference like any other.
    """

    def __init__(self, workspace: str, masked: Callable[[str], str]) -> None:
        self._patterns = patterns_for(workspace)
        self._masked = masked
        self._with_gaps: dict[str, set[str]] = defaultdict(set)
        self._answers: dict[tuple[str, str], str] = {}

    @cached_property
    def _scrubber(self) -> Scrubber:
        return Scrubber(self._patterns)

    def as_recorded(self, text: str, key: str) -> str:
        """The scrubbed text that this one stands for, or else the text itself. Both are masked."""
        if (text, key) not in self._answers:
            answer = self._recorded_form(text, key) if self._with_gaps else None
            if answer is None:
                answer = self._masked(text)
                if HIDDEN in text:
                    self._with_gaps[key].add(answer)
            self._answers[text, key] = answer
        return self._answers[text, key]

    def scrubbed(self, text: str, key: str) -> str:
        """The text as a recording would hold it."""
        return self._scrubber.scrub(text, key)

    def _recorded_form(self, text: str, key: str) -> str | None:
        recorded = self._with_gaps.get(key, set())
        forms = (self._masked(text), self._masked(self._scrubber.scrub(text, key)))
        for form in forms:
            if form in recorded:
                return form
        fitting = (each for each in recorded for form in forms if _fills_the_gaps(form, each))
        return min(fitting, default=None)


def _fills_the_gaps(live: str, recorded: str) -> bool:
    """Whether `live` is `recorded` with something like a key in each hidden place.

    The detector may not know it: it may be the credential that the recorded request carried.
    """
    first, *others = recorded.split(HIDDEN)
    if not others or not live.startswith(first) or not live.endswith(others[-1]):
        return False
    position = len(first)
    for number, after in enumerate(others, 1):
        end = len(live) - len(after)
        if number < len(others):
            # A key is never shorter than this, and may itself hold the character that follows it.
            end = live.find(after, position + len("sk-123"))
        gap = live[position:end]
        if end < position or not (gap == HIDDEN or _is_like_a_key(gap, recorded == HIDDEN)):
            return False
        position = end + len(after)
    return True


def _is_like_a_key(gap: str, is_whole_text: bool) -> bool:
    if HIDDEN in gap or re.search(r"""[\s"]""", gap):
        return False
    if is_whole_text:
        # No text round it says that this is the same message, so it must be plainly a key.
        return is_random(gap)
    return is_distinctive(gap) or bool(re.fullmatch(r"sk-\w+", gap))
