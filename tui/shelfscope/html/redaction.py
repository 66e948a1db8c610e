"""Takes secrets and the home folder's path out of a page's data."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from shelfscope.base.redaction import Scrubber
from shelfscope.sources.redact_settings import patterns_for

_HOME = re.compile(r"/(?:home|Users)/[^/]+|[A-Za-z]:\\Users\\[^\\]+")


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _mapped(value: Any, change: Any) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _home_pattern(homes: Iterable[str]) -> re.Pattern[str]:
    """As it is, inside JSON, and as Claude Code writes it in a folder's name."""
    paths = {home.rstrip("/\\") for home in homes} - {""}
    forms = {form for p in paths for form in (p, p.replace("\\", "\\\\"))}
    dashed = {"/" + re.sub("[^A-Za-z0-9]", "-", path) + "-" for path in paths}
    whole = [rf"{re.escape(form)}(?![\w-])" for form in sorted(forms, key=len, reverse=True)]
    return re.compile("|".join([*whole, *map(re.escape, dashed)]) or "(?!)")


def redacted(data: Any, home: str, workspace: str | None) -> tuple[Any, int, int]:
    """The data, the number of different secrets, and how often a home folder was named.

    A run from another machine has another home folder, which `workspace` may show. The `[redact]`
    patterns are those of that workspace and of the current folder. Raises a ConfigError.
    """
    scrubber = Scrubber(patterns_for(workspace or ".", "."))
    for text in _strings(data):
        scrubber.learn(text)
    homes = _home_pattern([home, *_HOME.findall(workspace or "")[:1]])
    homes_seen = 0

    @cache
    def clean(value: str) -> str:
        nonlocal homes_seen
        value = scrubber.scrub(value)
        value, times = homes.subn(lambda path: "/~-" if path[0].endswith("-") else "~", value)
        homes_seen += times
        return value

    data = _mapped(data, clean)
    # One secret may have been found both as it is and inside JSON, or cut short in a title.
    found = sorted(secret.replace("\\n", "\n") for secret in scrubber.found)
    repeats = sum(later.startswith(earlier) for earlier, later in pairwise(found))
    return data, len(found) - repeats, homes_seen
