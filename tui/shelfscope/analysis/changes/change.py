"""What differs for the model between two contexts, and how that is told."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from shelfscope.analysis.changes.entries import EntryChange
from shelfscope.analysis.changes.word_diff import Piece, as_lines, marked
from shelfscope.base.text import count
from shelfscope.catalog.index import label

# The titles of the two parts of the Catalog's prompt.
RESIDENT, TOOL_DEFS = "Resident segment", "tool_defs"


Section = tuple[str, tuple[Piece, ...]]


def sections_text(sections: Iterable[Section]) -> str:
    """Titled sections as plain text, with git's marks for removed and added words."""
    return "\n".join(f"## {title}\n{marked(pieces)}" for title, pieces in sections)


class Move(NamedTuple):
    """A change of an entry's standing or status. None means that it is absent."""

    name: str
    kind: str
    old: str | None
    new: str | None
    # The entry itself was not edited: another took or freed its room.
    knock_on: bool

    def __str__(self) -> str:
        return f"{label(self.kind, self.name)} {self.old or 'absent'} → {self.new or 'absent'}"


class PinChange(NamedTuple):
    """A skill's hash before and after. None means that it is not admitted."""

    name: str
    old: str | None
    new: str | None

    def __str__(self) -> str:
        return f"{self.name} {(self.old or 'absent')[:12]} → {(self.new or 'absent')[:12]}"


class CacheImpact(NamedTuple):
    """Where two exact prompts first differ, counting from 0 in the tools and then the text."""

    first_changed_byte: int | None
    bytes_after: int


@dataclass(frozen=True)
class Change:
    """The differences between two contexts. Falsy if there are none."""

    standings: tuple[Move, ...]
    # The word diff of each part whose text differs, by the part's title.
    parts: Mapping[str, tuple[Piece, ...]]
    bytes_each_turn: tuple[int, int]
    tokens_each_turn: tuple[int, int]
    pins: tuple[PinChange, ...] = ()
    entries: tuple[EntryChange, ...] = ()
    reordered: tuple[str, ...] = ()
    # Only for the Catalog, whose prompt is known byte for byte.
    cache: CacheImpact | None = None

    def __bool__(self) -> bool:
        return bool(self.standings or self.parts or self.pins or self.entries or self.reordered)

    @property
    def edited(self) -> tuple[str, ...]:
        """The labels of the entries whose disclosure or schema changed."""
        return tuple(change.entry.label for change in self.entries if change.old and change.new)

    def headline(self) -> str:
        """One line: the first thing that changed, and how many more did."""
        if not self:
            return "nothing changed for the model"
        changed = list(map(str, self.standings)) or ([] if self.cache else list(self.parts))
        words = changed[:1] + ([f"+{len(changed) - 1:,}"] if len(changed) > 1 else [])
        if self.cache and self.cache.first_changed_byte is None:
            words.append("never reaches the prompt")
        elif self.cache:
            words.append(f"first changed byte {self.cache.first_changed_byte:,}")
        return " · ".join(words)

    def _cache_text(self, cache: CacheImpact) -> str:
        if cache.first_changed_byte is not None:
            return (
                f"First changed byte {cache.first_changed_byte:,} of tools-then-system; "
                f"{count(cache.bytes_after, 'byte')} from there on must be cached again."
            )
        if self.entries or self.reordered:
            return (
                "The Catalog's prompt is the same, so its cached prefix still holds. "
                "A host that sends these entries as given loses its cache from the first change on."
            )
        body = " The model gets a changed skill body when it reads the skill." * bool(self.pins)
        return f"The edit never reaches the prompt, so a cached prefix still holds.{body}"

    def _cost_text(self) -> str:
        (before, after), (old_bytes, new_bytes) = self.tokens_each_turn, self.bytes_each_turn
        return (
            f"About {before:,} → {after:,} tokens each turn "
            f"({after - before:+,}); {new_bytes - old_bytes:+,} bytes."
        )

    def sections(self) -> list[Section]:
        """All that changed, under titles. The command and the app both show exactly this."""
        direct = as_lines(str(move) for move in self.standings if not move.knock_on)
        sections = [
            ("Prompt cache", as_lines([self._cache_text(self.cache)] if self.cache else [])),
            ("Cost", as_lines([self._cost_text()] * any(self.bytes_each_turn))),
            ("Standings" if self.cache else "Statuses", direct),
            ("Knock-on effects", as_lines(str(move) for move in self.standings if move.knock_on)),
            ("Edited", tuple(piece for entry in self.entries for piece in entry.pieces())),
            ("Order", as_lines(self.reordered)),
            ("Pins", as_lines(map(str, self.pins))),
            *self.parts.items(),
        ]
        return [(title, pieces) for title, pieces in sections if pieces]

    def text(self) -> str:
        return sections_text(self.sections()) if self else "Nothing changed for the model.\n"

    def to_json(self) -> dict[str, Any]:
        before, after = self.tokens_each_turn
        diffs = {title: marked(pieces) for title, pieces in self.parts.items()}
        common = {
            "standings": [move._asdict() for move in self.standings],
            "parts": [{"part": title, "diff": diff} for title, diff in diffs.items()],
            "tokens": {"old": before, "new": after},
        }
        if self.cache is None:
            return common
        return common | {
            "pins": [pin._asdict() for pin in self.pins],
            "edited": list(self.edited),
            **self.cache._asdict(),
            "resident_diff": diffs.get(RESIDENT, ""),
            "tools_diff": diffs.get(TOOL_DEFS, ""),
            "entries": [entry.to_json() for entry in self.entries],
            "reordered": list(self.reordered),
        }
