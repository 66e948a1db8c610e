"""What an edit changed for the model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from shelfscope.analysis.cost import tools_text
from shelfscope.core.index import Kind, label
from shelfscope.core.jsontext import pretty
from shelfscope.core.text import count, split_lines, tokens
from shelfscope.prompts.dialects import in_dialect
from shelfscope.sources.snapshot import Entry, Snapshot
from shelfscope.sources.tools import ToolDoc

Piece: TypeAlias = tuple[Literal["same", "old", "new"], str]
_TOKEN = re.compile(r"\w+|\s+|.")
# Matching words takes quadratic time, so a larger block is shown as whole lines.
_MOST_TOKENS = 3000


class Move(NamedTuple):
    """A change of standing. None means absent; `knock_on` that the entry itself was not edited."""

    name: str
    kind: Kind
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

    def __bool__(self) -> bool:
        return bool(
            self.standings or self.pins or self.edited or self.first_changed_byte is not None
        )

    def cache_impact(self) -> str:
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
            ("Edited", as_lines(self.edited)),
            ("Standings", as_lines(move_text(m) for m in self.standings if not m.knock_on)),
            ("Knock-on effects", as_lines(move_text(m) for m in self.standings if m.knock_on)),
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
        }


def _best(snapshot: Snapshot) -> dict[tuple[Kind, str], Entry]:
    """One entry for each kind and name: the admitted one, or else the nearest to it."""
    others = snapshot.entries[len(snapshot.admitted) :]
    ranked = sorted(others, key=lambda entry: entry.standing == "unadmitted")
    return {(entry.kind, entry.name): entry for entry in ranked} | dict(snapshot.admitted)


def _told(entry: Entry) -> tuple[str, str]:
    schema = entry.doc.tool.schema if isinstance(entry.doc, ToolDoc) and entry.doc.tool else ""
    return entry.disclosure, schema


def compare(old: Snapshot, new: Snapshot) -> Change:
    """All that differs for the model between two Snapshots."""
    before, after = _best(old), _best(new)
    differing = [key for key, entry in after.items() if before.get(key) != entry]
    moves, pins, edited = [], [], []
    for kind, name in sorted(
        {*differing, *(before.keys() - after.keys())}, key=lambda k: (k[0] != "tool", k[1])
    ):
        was, now = before.get((kind, name)), after.get((kind, name))
        untouched = was is not None and now is not None and _told(was) == _told(now)
        if was and now and was.admitted and now.admitted and not untouched:
            edited.append(now.label)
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
    return Change(tuple(moves), tuple(pins), tuple(edited), first, after_it, *diffs)


def _tools_in_lines(snapshot: Snapshot) -> str:
    return pretty([in_dialect(tool) for tool in snapshot.view.tool_defs()]) + "\n"


def word_diff(old: str, new: str) -> tuple[Piece, ...]:
    """The changed lines with one line around them, cut into words that stay, go and come."""
    before, after = split_lines(old), split_lines(new)
    pieces: list[Piece] = []
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(1):
        if pieces:
            pieces.append(("same", "…\n"))
        for tag, i, j, k, m in group:
            if tag == "equal":
                pieces.append(("same", "".join(before[i:j])))
            else:
                pieces += _block(before[i:j], after[k:m])
    return tuple(piece for piece in pieces if piece[1])


def _block(old: list[str], new: list[str]) -> list[Piece]:
    """Lines about the same thing are compared word by word; others go or come whole."""

    def subjects(lines: list[str]) -> list[str]:
        return ["+" if line[:1] == "+" else line.partition(": ")[0].rstrip() for line in lines]

    pieces: list[Piece] = []
    for tag, i, j, k, m in SequenceMatcher(None, subjects(old), subjects(new)).get_opcodes():
        if tag == "equal":
            for was, now in zip(old[i:j], new[k:m], strict=True):
                pieces += [*_words(was.rstrip("\n"), now.rstrip("\n")), ("same", "\n")]
        else:
            pieces += [("old", "".join(old[i:j])), ("new", "".join(new[k:m]))]
    return pieces


def _words(old: str, new: str) -> list[Piece]:
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    if len(before) + len(after) > _MOST_TOKENS:
        return [("same", new)] if old == new else [("old", old), ("new", new)]
    pieces: list[Piece] = []
    gone = come = ""
    for tag, i, j, k, m in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        was, now = "".join(before[i:j]), "".join(after[k:m])
        # A lone space between two changes belongs to them, or a rewording reads as confetti.
        if tag != "equal" or (was == " " and (gone or come) and j < len(before) and m < len(after)):
            gone, come = gone + was, come + now
        else:
            pieces += [("old", gone), ("new", come), ("same", now)]
            gone = come = ""
    return [*pieces, ("old", gone), ("new", come)]


def marks(piece: Piece) -> str:
    """A piece as git's word diff writes it: `[-gone-]` and `{+new+}`, never across a line's end."""
    form = {"same": "{}", "old": "[-{}-]", "new": "{{+{}+}}"}[piece[0]]
    return "\n".join(line and form.format(line) for line in piece[1].split("\n"))


def marked(pieces: tuple[Piece, ...]) -> str:
    """A whole diff, in git's marks."""
    return "".join(map(marks, pieces))


def move_text(move: Move) -> str:
    """Such as "skill deploy hinted → bare"."""
    return f"{label(move.kind, move.name)} {move.old or 'absent'} → {move.new or 'absent'}"


def pin_text(pin: PinChange) -> str:
    """The skill, and the start of each hash."""
    return f"{pin.name} {(pin.old or 'absent')[:12]} → {(pin.new or 'absent')[:12]}"


def as_lines(texts: Iterable[str]) -> tuple[Piece, ...]:
    """Plain lines, as the pieces of a section."""
    return tuple(("same", f"{text}\n") for text in texts)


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
