"""Takes secrets and the home folder's path out of a page's data."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from shelfscope.base.redaction import HIDDEN, Redactor
from shelfscope.base.secrets import find_secrets

# A title may be cut in the middle of a secret, so this much of its start is enough to know it.
_KNOWN_START = 10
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

    A run from another machine has another home folder, which `workspace` may show.
    """
    text = "\n".join(set(_strings(data)))
    # In JSON, a line end would join its `n` to the next word.
    found = {s for form in (text, text.replace("\\n", "\n")) for _, s in find_secrets(form)}
    found |= set(Redactor.by_context(text))
    keys = {secret for secret in found if secret.startswith("-----")}
    starts = {secret[:_KNOWN_START] for secret in found - keys}
    whole = [*map(re.escape, sorted(found, key=len, reverse=True))]
    cut = [rf"{re.escape(start)}[^\s…]*…" for start in starts]
    secrets = re.compile("|".join([*(rf"{each}[\w-]*" for each in whole), *cut]) or "(?!)")
    homes = _home_pattern([home, *_HOME.findall(workspace or "")[:1]])
    homes_seen = 0

    @cache
    def clean(value: str) -> str:
        nonlocal homes_seen
        # The line ends are kept, so that each line stays beside its source.
        value = secrets.sub(lambda secret: HIDDEN + "\n" * secret[0].count("\n"), value)
        value, times = homes.subn(lambda path: "/~-" if path[0].endswith("-") else "~", value)
        homes_seen += times
        return value

    data = _mapped(data, clean)
    distinct = {s.replace("\\n", "\n") for s in found if not any(s in o and s != o for o in found)}
    return data, len(distinct), homes_seen
