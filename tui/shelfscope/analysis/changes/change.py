"""What differs for the model between two contexts, and how that is told."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shelfscope.analysis.changes.entries import EntryChange
from shelfscope.analysis.changes.places import Place
from shelfscope.analysis.changes.word_diff import Piece, abridged, as_lines, marked
from shelfscope.base.text import count
from shelfscope.catalog.index import Standing, label
from shelfscope.sources.entries import STATE_NAMES, Status

# The titles of the two parts of the Catalog's prompt.
RESIDENT, TOOL_DEFS = "Resident segment", "tool_defs"
_SAME_DESCRIPTION = "The file changed, but the description that the model picks it by did not."

Section = tuple[str, tuple[Piece, ...]]


def sections_text(sections: Iterable[Section]) -> str:
    """Titled sections as plain text, with git's marks for removed and added words."""
    return "\n".join(f"## {title}\n{marked(pieces)}" for title, pieces in sections)


class Edited(NamedTuple):
    """One thing that was edited: its name, where it is if that is known, and its diff."""

    name: str
    place: Place | None
    pieces: tuple[Piece, ...]

    def section(self) -> Section:
        if self.place is None:
            return self.name, self.pieces
        if self.name.endswith(self.place.file):
            return self.name.removesuffix(self.place.file) + str(self.place), self.pieces
        return f"{self.place} · {self.name}", self.pieces


class Move(NamedTuple):
    """A change of an entry's standing or status. None means that it is absent."""

    name: str
    kind: str
    old: Standing | Status | None
    new: Standing | Status | None
    # The entry itself was not edited: another took or freed the bytes that it needs.
    knock_on: bool

    @property
    def label(self) -> str:
        return label(self.kind, self.name)

    def __str__(self) -> str:
        old, new = (STATE_NAMES[state] if state else "absent" for state in (self.old, self.new))
        return f"{self.label}: {old} → {new}"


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
    # Where the user's own text was edited, by the part's title or the skill's label.
    places: Mapping[str, Place] = field(default_factory=dict)
    # The titles of the parts that changed only because something else was edited.
    knock_on_parts: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.standings or self.parts or self.pins or self.entries or self.reordered)

    @property
    def edited(self) -> tuple[str, ...]:
        """The labels of the entries whose disclosure or schema changed."""
        return tuple(change.entry.label for change in self.entries if change.old and change.new)

    def edits(self) -> list[Edited]:
        """What was itself edited. Those whose file is known come first."""
        edits = [Edited(e.title, e.place, tuple(e.pieces())) for e in self.entries]
        edits += (
            Edited(title, self.places.get(title), abridged(pieces))
            for title, pieces in self.parts.items()
            if title not in self.knock_on_parts
        )
        files = {edit.place.file for edit in edits if edit.place}
        for name in (label("skill", pin.name) for pin in self.pins):
            if name in self.places and self.places[name].file not in files:
                edits.append(Edited(name, self.places[name], as_lines([_SAME_DESCRIPTION])))
        return sorted(edits, key=lambda edit: edit.place is None)

    def headline(self) -> str:
        """One line: what was edited, and how far the edit reaches."""
        if not self:
            return "nothing changed for the model"
        names = [edit.name for edit in self.edits()]
        names = names or [str(move) for move in self.standings if not move.knock_on]
        knock_ons = [str(move) for move in self.standings if move.knock_on]
        if not names:
            names, knock_ons = knock_ons, []
        # The Catalog's own text can change with no entry edited, as can the order of its tools.
        words = names[0] if names else next(iter(self.parts), "the order of the tools")
        if len(names) > 1:
            words += f" and {len(names) - 1:,} more"
        if knock_ons:
            words += f", with {count(len(knock_ons), 'knock-on effect')}"
        elif self.cache and self.cache.first_changed_byte is None:
            words += ", which never reaches the prompt"
        return words

    def _cache_text(self, cache: CacheImpact) -> str:
        if cache.first_changed_byte is not None:
            kept = count(cache.first_changed_byte, "byte")
            return (
                f"A provider's cache still holds for the first {kept} of the prompt. "
                f"The {count(cache.bytes_after, 'byte')} after that must be cached again."
            )
        if self.entries or self.reordered:
            return (
                "The Catalog's prompt is the same, so its cached prefix still holds. "
                "A host that sends these entries as given loses its cache from the first change on."
            )
        body = " The model gets a changed skill body when it reads the skill." * bool(self.pins)
        return f"The edit never reaches the prompt, so a cached prefix still holds.{body}"

    def _size_text(self) -> str:
        (before, after), (old_bytes, new_bytes) = self.tokens_each_turn, self.bytes_each_turn
        if before == after:
            estimate = f"is still about {count(after, 'token')} each turn"
        else:
            estimate = f"goes from about {before:,} to {count(after, 'token')} each turn"
        if old_bytes == new_bytes:
            return f"The prompt {estimate}."
        verb = "grows" if new_bytes > old_bytes else "shrinks"
        # The tokens may be a provider's count, which includes text that the record lacks.
        difference = count(abs(new_bytes - old_bytes), "byte")
        return f"The prompt {estimate}. The compared text {verb} by {difference}."

    def effect_sections(self) -> list[Section]:
        """What follows from the edits: for the edited entries, for others, and in the prompt."""
        sections = [
            ("States", as_lines(str(move) for move in self.standings if not move.knock_on)),
            ("Order", as_lines(self.reordered)),
            ("Knock-on effects", as_lines(str(move) for move in self.standings if move.knock_on)),
            *(
                (f"In the prompt: {title}", abridged(pieces))
                for title, pieces in self.parts.items()
                if title in self.knock_on_parts
            ),
        ]
        return [(title, pieces) for title, pieces in sections if pieces]

    def size_sections(self) -> list[Section]:
        """The figures: the prompt's size, what must be cached again, and the skills' hashes."""
        sections = [
            ("Size", as_lines([self._size_text()] if any(self.bytes_each_turn) else [])),
            ("Prompt cache", as_lines([self._cache_text(self.cache)] if self.cache else [])),
            ("File hashes", as_lines(map(str, self.pins))),
        ]
        return [(title, pieces) for title, pieces in sections if pieces]

    def edit_sections(self) -> list[Section]:
        """The changed words of each edit, under its file and line."""
        return [edit.section() for edit in self.edits()]

    def sections(self) -> list[Section]:
        """All that changed, under titles: the edits, then their effects, then the sizes."""
        return [*self.edit_sections(), *self.effect_sections(), *self.size_sections()]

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
