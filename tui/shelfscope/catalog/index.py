"""The dormant index: one short line an entry, packed under a byte ceiling."""

from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from shelfscope.base.text import first_line, size

DORMANT_INDEX_CEILING = 1024
HINT_BYTES = 64
# 155 bytes with its LF, as the sprawling runtime's is, so that cuts fall in the same places.
INDEX_HEADER = (
    "More tools and skills wait here, hints cut short. Use `describe` with a name or a few words "
    "to learn more, `call` to run any tool, `read` to open a skill."
)

Kind: TypeAlias = Literal["tool", "skill"]


class Standing(StrEnum):
    """Where an entry ended up."""

    CORE = "core"
    HINTED = "hinted"
    BARE = "bare"
    OVERFLOW = "overflow"
    UNADMITTED = "unadmitted"
    SHADOWED = "shadowed"
    REFUSED = "refused"


ADMITTED = frozenset({Standing.CORE, Standing.HINTED, Standing.BARE, Standing.OVERFLOW})


class Listed(NamedTuple):
    """An admitted entry, as the index and the rankings see it. A skill's `schema` is empty."""

    kind: Kind
    name: str
    disclosure: str
    schema: str = ""

    @property
    def label(self) -> str:
        return label(self.kind, self.name)


class Slot(NamedTuple):
    """The packer's decision on one entry."""

    entry: Listed
    standing: Standing
    line: str


class Index(NamedTuple):
    """`slots` are the listed entries; `overflow` are those that `+N more` counts;
    `room` is what the entries' lines had to share."""

    header: str
    slots: tuple[Slot, ...]
    overflow: Sequence[Listed]
    room: int

    @property
    def more(self) -> str:
        return more_line(len(self.overflow)) if self.overflow else ""

    @property
    def text(self) -> str:
        return self.header + "".join(slot.line for slot in self.slots) + self.more


def label(kind: str, name: str) -> str:
    """What the index calls an entry."""
    return f"skill {name}" if kind == "skill" else name


def index_order(entry: tuple[object, ...]) -> tuple[bool, str]:
    """A sort key for a row that starts with a kind and a name: tools first, each kind by name."""
    return entry[0] == "skill", str(entry[1])


def sentence(disclosure: str) -> str:
    """What the hint would be with no limit on its bytes."""
    return first_line(disclosure).partition(". ")[0].rstrip(".").strip()


@lru_cache(maxsize=16384)
def hint(disclosure: str, hint_bytes: int) -> str:
    """The first sentence, cut to `hint_bytes` on a character boundary."""
    return sentence(disclosure).encode()[:hint_bytes].decode(errors="ignore")


def hinted_line(entry: Listed, hint_bytes: int) -> str:
    """An entry's line with its hint."""
    return f"- {entry.label}: {hint(entry.disclosure, hint_bytes)}\n"


def bare_line(entry: Listed) -> str:
    """An entry's line with only its label."""
    return f"- {entry.label}\n"


def more_line(count: int) -> str:
    """The line that counts the overflow."""
    return f"+{count} more\n"


def fill(entries: Sequence[Listed], room: int, hint_bytes: int) -> tuple[Slot, ...]:
    """Each entry in turn takes the best line that fits; the first with none ends the list."""
    slots = []
    for entry in entries:
        if size(line := hinted_line(entry, hint_bytes)) <= room:
            slots.append(Slot(entry, Standing.HINTED, line))
        elif size(line := bare_line(entry)) <= room:
            slots.append(Slot(entry, Standing.BARE, line))
        else:
            break
        room -= size(line)
    return tuple(slots)


def pack(entries: Sequence[Listed], header: str, ceiling: int, hint_bytes: int) -> Index:
    """The index of `entries`, never larger than `ceiling`."""
    header += "\n"
    room = ceiling - size(header) - size(more_line(len(entries)))
    slots = fill(entries, room, hint_bytes)
    # If only the count fits, the header goes: the ceiling is a promise.
    return Index(header if entries and room >= 0 else "", slots, entries[len(slots) :], room)
