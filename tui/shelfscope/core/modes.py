"""What a run is doing, and so which tools it is sent in full."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from typing import NamedTuple


class ModeSpec(NamedTuple):
    """A mode as a Catalog holds it. `core` holds tool names or patterns, such as `git_*`."""

    name: str
    disclosure: str
    text: str
    core: tuple[str, ...]


CHAT_SPEC = ModeSpec(
    "chat",
    "Talk things through and look things up, changing nothing.",
    "You are in a conversation. Answer from what you can read and search, and say where each "
    "fact came from. If the request needs something changed, describe the change and ask first.",
    ("call", "describe", "read", "search", "status"),
)
WORK_SPEC = ModeSpec(
    "work",
    "Carry a task through: make the change, then check it.",
    "You have a task to finish. Read before you edit, change as little as the task needs, and run "
    "whatever shows that it works. Report what you did and what you saw.",
    (*CHAT_SPEC.core, "edit", "exec"),
)


def matcher(patterns: Iterable[str]) -> Callable[[str], object]:
    """A test of whether a name is one of `patterns`, or matches one as a shell pattern would."""
    names = frozenset(patterns)
    wild = [translate(name) for name in names if set(name) & set("*?[")]
    if not wild:
        return names.__contains__
    pattern = re.compile("|".join(wild))
    return lambda name: name in names or pattern.match(name)
