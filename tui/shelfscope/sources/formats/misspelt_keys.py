"""Finds keys that are nearly ones that a program reads. It ignores them without a word."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

from shelfscope.base.errors import nearest
from shelfscope.base.findings import Finding, Severity


def _letters(key: str) -> str:
    return re.sub("[^a-z]", "", key.lower())


def misspelt_keys(
    keys: Iterable[str], known: Collection[str], file: str, line_of: Callable[[str], int]
) -> Iterator[Finding]:
    """Other unknown keys are not reported: programs add new ones, and people add their own."""
    given, by_letters = list(keys), {_letters(key): key for key in known}
    for key in given:
        if key not in known:
            close = nearest(_letters(key), by_letters, limit=1, cutoff=88)
            if close and (meant := by_letters[close[0]]) not in given:
                message, fix = f"`{key}` is not a known key, so it is ignored", f"Write `{meant}`."
                place = file, line_of(key)
                yield Finding(
                    Severity.WARNING, "misspelt-key", *place, message, fix, subject=(key,)
                )
