"""What a run is doing, and so which tools it is sent in full."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import translate


@dataclass(frozen=True, slots=True)
class Mode:
    """`core` holds tool names or shell-style patterns, such as `git_*`."""

    name: str
    disclosure: str
    text: str
    core: tuple[str, ...]

    def __post_init__(self) -> None:
        # Copy it, in case the caller passes a list and changes it after `set_mode`.
        object.__setattr__(self, "core", tuple(self.core))


CHAT = Mode(
    "chat",
    "Talk things through and look things up, changing nothing.",
    "You are in a conversation. Answer from what you can read and search, and say where each "
    "fact came from. If the request needs something changed, describe the change and ask first.",
    ("call", "describe", "read", "search", "status"),
)
WORK = Mode(
    "work",
    "Carry a task through: make the change, then check it.",
    "You have a task to finish. Read before you edit, change as little as the task needs, and run "
    "whatever shows that it works. Report what you did and what you saw.",
    (*CHAT.core, "edit", "exec"),
)


def matcher(patterns: Iterable[str]) -> Callable[[str], object]:
    """A test of whether a name is one of `patterns`, or matches one as a shell pattern would."""
    names = frozenset(patterns)
    wild = [translate(name) for name in names if set(name) & set("*?[")]
    if not wild:
        return names.__contains__
    pattern = re.compile("|".join(wild))
    return lambda name: name in names or pattern.match(name)
