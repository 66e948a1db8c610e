"""What the hosts' advice for a listing that is over its budget has in common."""

import heapq
from collections.abc import Iterable, Sequence

from shelfscope.sources.formats.settings_file import Config

_MOST_NAMED = 3


def file_that_sets(layers: Sequence[Config], *key: str) -> str | None:
    """The strongest file that has this setting. `layers` has the weakest first."""
    return next((c.file for c in reversed(layers) if c.get(*key) is not None), None)


def longest_descriptions(descriptions: Iterable[tuple[str, str]]) -> str:
    """The names with the longest descriptions, such as "mix (900 characters), fire (450)"."""
    longest = heapq.nlargest(_MOST_NAMED, descriptions, key=lambda pair: len(pair[1]))
    return ", ".join(
        f"{name} ({len(text):,}{' characters' if n == 0 else ''})"
        for n, (name, text) in enumerate(longest)
    )
