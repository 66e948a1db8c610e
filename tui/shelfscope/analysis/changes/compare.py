"""What an edit changed for the model."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, zip_longest
from typing import Any, NamedTuple, Protocol

from shelfscope.analysis.advice.cost import tools_text
from shelfscope.analysis.changes.entries import EntryChange, reorderings, schema_of
from shelfscope.analysis.changes.word_diff import Piece, as_lines, marked, word_diff
from shelfscope.core.index import label
from shelfscope.core.jsontext import pretty
from shelfscope.core.text import count, tokens
from shelfscope.prompts.dialects import in_dialect
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import Snapshot


class Move(NamedTuple):
    """A change of standing. None means absent; `knock_on` that the entry itself was not edited."""

    name: str
    kind: str
    old: str | None
    new: str | None
    knock_on: bool


class PinChange(NamedTuple):
    """A skill's hash before and after. None means that it is not admitted."""

    name: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Change:
    """`first_changed_byte` counts from 0 in the tools' JSON followed by the Resident segment.

    `edited` holds the labels of the entries whose disclosure or schema changed.
    """

    standings: tuple[Move, ...]
    pins: tuple[PinChange, ...]
    edited: tuple[str, ...]
    first_changed_byte: int | None
    bytes_after: int
    resident: tuple[Piece, ...]
    tools: tuple[Piece, ...]
    entries: tuple[EntryChange, ...]
    reordered: tuple[str, ...]
    bytes_each_turn: tuple[int, int]

    def __bool__(self) -> bool:
        return bool(
            self.standings
            or self.pins
            or self.edited
            or self.reordered
            or self.first_changed_byte is not None
        )

    def cache_impact(self) -> str:
        if self.first_changed_byte is None and (self.entries or self.reordered):
            return (
                "The Catalog's prompt is the same, so its cached prefix still holds. "
                "A host that sends these entries as given loses its cache from the first change on."
            )
        if self.first_changed_byte is None:
            return "The edit never reaches the prompt, so a cached prefix still holds."
        return (
            f"First changed byte {self.first_changed_byte:,} of tools-then-system; "
            f"{count(self.bytes_after, 'byte')} from there on must be cached again."
        )

    def sections(self) -> list[tuple[str, tuple[Piece, ...]]]:
        """The whole account, as titled parts. The command and the app both show exactly this."""
        parts = [
            ("Prompt cache", as_lines([self.cache_impact()])),
            ("Cost", as_lines([cost_change(*self.bytes_each_turn)])),
            ("Standings", as_lines(move_text(m) for m in self.standings if not m.knock_on)),
            ("Knock-on effects", as_lines(move_text(m) for m in self.standings if m.knock_on)),
            ("Edited", tuple(piece for entry in self.entries for piece in entry.pieces())),
            ("Order", as_lines(self.reordered)),
            ("Pins", as_lines(map(pin_text, self.pins))),
            ("Resident segment", self.resident),
            ("tool_defs", self.tools),
        ]
        return [(title, pieces) for title, pieces in parts if pieces]

    def to_json(self) -> dict[str, Any]:
        return {
            "standings": [move._asdict() for move in self.standings],
            "pins": [pin._asdict() for pin in self.pins],
            "edited": list(self.edited),
            "first_changed_byte": self.first_changed_byte,
            "bytes_after": self.bytes_after,
            "resident_diff": marked(self.resident),
            "tools_diff": marked(self.tools),
            "entries": [entry.to_json() for entry in self.entries],
            "reordered": list(self.reordered),
            "tokens": dict(zip(("old", "new"), map(tokens, self.bytes_each_turn), strict=True)),
        }


def _best(snapshot: Snapshot, entries: Sequence[Entry]) -> dict[tuple[str, str], Entry]:
    """Of `entries`, one for each kind and name: the admitted one, or else the nearest to it."""
    others = [entry for entry in entries if not snapshot.view.holds(entry.kind, entry.name)]
    others.sort(key=lambda entry: entry.standing == "unadmitted")
    return {(e.kind, e.name): e for e in (*others, *(e for e in entries if e.admitted))}


def _less_what_stayed(old: Snapshot, new: Snapshot) -> tuple[Sequence[Entry], Sequence[Entry]]:
    """Most saves add and remove nothing, and leave nearly every admitted entry at its place."""
    admitted = len(old.view.listed)
    if admitted != len(new.view.listed):
        return old.entries, new.entries
    differs = list(map(operator.ne, old.entries[:admitted], new.entries))
    return (
        [*compress(old.entries, differs), *old.entries[admitted:]],
        [*compress(new.entries, differs), *new.entries[admitted:]],
    )


def _told(entry: Entry) -> tuple[str, str]:
    return entry.disclosure, schema_of(entry)


def compare(old: Snapshot, new: Snapshot) -> Change:
    """All that differs for the model between two Snapshots."""
    before, after = map(_best, (old, new), _less_what_stayed(old, new))
    differing = [key for key, entry in after.items() if before.get(key) != entry]
    moves, pins, edited, entries = [], [], [], []
    for kind, name in sorted(
        {*differing, *(before.keys() - after.keys())}, key=lambda k: (k[0] != "tool", k[1])
    ):
        was, now = before.get((kind, name)), after.get((kind, name))
        untouched = was is not None and now is not None and _told(was) == _told(now)
        if was and now and was.admitted and now.admitted and not untouched:
            edited.append(now.label)
        told = [entry if entry and entry.admitted else None for entry in (was, now)]
        if any(told) and not (all(told) and untouched):
            entries.append(EntryChange(told[0], told[1], (new if told[1] else old).plan.root))
        standings = was and was.standing, now and now.standing
        if standings[0] != standings[1]:
            dormant = all(s in ("hinted", "bare", "overflow") for s in standings)
            moves.append(Move(name, kind, *standings, untouched and dormant))
        hashes = [entry.hash if entry and entry.admitted else None for entry in (was, now)]
        if hashes[0] != hashes[1]:
            pins.append(PinChange(name, *hashes))

    tools = [tools_text(snapshot.view) for snapshot in (old, new)]
    resident = [snapshot.view.render() for snapshot in (old, new)]
    prompts = [(tools[n] + resident[n]).encode() for n in (0, 1)]
    first, after_it = None, 0
    if prompts[0] != prompts[1]:
        first = next(n for n, (was, now) in enumerate(zip_longest(*prompts)) if was != now)
        after_it = len(prompts[1]) - first
    tools_diff: tuple[Piece, ...] = ()
    if tools[0] != tools[1]:
        tools_diff = word_diff(_tools_in_lines(old), _tools_in_lines(new))
    diffs = word_diff(*resident), tools_diff
    order, cost = tuple(reorderings(old, new)), (len(prompts[0]), len(prompts[1]))
    return Change(
        tuple(moves),
        tuple(pins),
        tuple(edited),
        first,
        after_it,
        *diffs,
        tuple(entries),
        order,
        cost,
    )


def _tools_in_lines(snapshot: Snapshot) -> str:
    return pretty([in_dialect(tool) for tool in snapshot.view.tool_defs()]) + "\n"


def move_text(move: Move) -> str:
    """Such as "skill deploy hinted → bare"."""
    return f"{label(move.kind, move.name)} {move.old or 'absent'} → {move.new or 'absent'}"


def pin_text(pin: PinChange) -> str:
    """The skill, and the start of each hash."""
    return f"{pin.name} {(pin.old or 'absent')[:12]} → {(pin.new or 'absent')[:12]}"


def cost_change(before: int, after: int) -> str:
    """What each turn costs, given its bytes before and after."""
    difference = f"{tokens(after) - tokens(before):+,}"
    return (
        f"About {tokens(before):,} → {tokens(after):,} tokens each turn "
        f"({difference}); {after - before:+,} bytes."
    )


class Sectioned(Protocol):
    """A change of the Catalog, or of a host's context. It is false if nothing changed."""

    def sections(self) -> list[tuple[str, tuple[Piece, ...]]]: ...


def change_text(change: Sectioned) -> str:
    """The whole account, under headings."""
    if not change:
        return "Nothing changed for the model.\n"
    return "\n".join(f"## {title}\n{marked(pieces)}" for title, pieces in change.sections())
