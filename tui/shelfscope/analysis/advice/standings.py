"""Why an entry has its standing in the Catalog's index, and how much room would change it."""

from bisect import bisect_left
from itertools import accumulate, islice
from typing import NamedTuple

from shelfscope.base.text import count, size
from shelfscope.catalog import index
from shelfscope.catalog.index import Listed, Standing
from shelfscope.catalog.namespaces import NAMESPACED
from shelfscope.sources.entries import Entry, PartKind
from shelfscope.sources.file_names import CONFIG_FILE
from shelfscope.sources.snapshot import Snapshot


class Shortfall(NamedTuple):
    """What keeps an entry from a better standing."""

    # How many more bytes the ceiling would need.
    lacking: int
    # The longest lines before the entry's, each as a label and its bytes.
    heaviest: tuple[tuple[str, int], ...]


class Shortfalls:
    """Works out the bytes that a `bare` entry needs for its hint, or an `overflow` for its name."""

    def __init__(self, snapshot: Snapshot, earlier: "Shortfalls | None" = None) -> None:
        """`earlier` is from before a save. The sizes of unchanged lines are taken from it."""
        self._packed, self._has_namespaces = snapshot.view.index, bool(snapshot.view.namespaces)
        self._hint_bytes = snapshot.view.settings.hint_bytes
        self._dormant = [*(slot.entry for slot in self._packed.slots), *self._packed.overflow]
        taken = [(n, s.entry.label, size(s.line)) for n, s in enumerate(self._packed.slots)]
        self._by_size = sorted(taken, key=lambda slot: -slot[2])
        self._hinted: list[int] = []
        self._before, self._longest = [0], 0
        if earlier and earlier._hint_bytes == self._hint_bytes:
            known = zip(self._dormant, earlier._dormant, earlier._hinted, strict=False)
            self._add([taken if now is was else self._size(now) for now, was, taken in known])

    def _size(self, entry: Listed) -> int:
        return size(index.hinted_line(entry, self._hint_bytes))

    def _add(self, sizes: list[int]) -> None:
        """Append the sizes of more hinted lines, and update their running total and maximum."""
        self._hinted += sizes
        self._before[-1:] = accumulate(sizes, initial=self._before[-1])
        self._longest = max(self._longest, max(sizes, default=0))

    def _is_in_a_namespace(self, entry: Entry) -> bool:
        return self._has_namespaces and entry.kind is PartKind.TOOL

    def of(self, entry: Entry) -> Shortfall | None:
        if entry.standing not in (Standing.BARE, Standing.OVERFLOW) or self._is_in_a_namespace(
            entry
        ):
            return None
        place = bisect_left(
            self._dormant, index.index_order((entry.kind, entry.name)), key=index.index_order
        )

        # An entry goes bare only when less room is left than its hint needs. So the first bare
        # one is close enough that all the names from it to this one fit in less than its hint,
        # and every entry before that is hinted.
        self._add([self._size(other) for other in self._dormant[len(self._hinted) : place + 1]])
        hinted, before, longest = self._hinted, self._before, self._longest
        start, names = place, 0
        for n in range(place, -1, -1):
            names += size(index.bare_line(self._dormant[n]))
            if names > longest:
                break
            if names < hinted[n]:
                start = n
        window, room = self._dormant[start : place + 1], self._packed.room - before[start]

        # More room can go to an earlier hint and leave this entry worse off, so this cannot bisect.
        lacking = max(1, sum(size(index.bare_line(e)) for e in window) - room)
        while True:
            slots = index.fill(window, room + lacking, self._hint_bytes)
            if len(slots) == len(window) and slots[-1].standing is not entry.standing:
                break
            lacking += 1
        earlier = ((label, taken) for n, label, taken in self._by_size if n < place)
        return Shortfall(lacking, tuple(islice(earlier, 3)))


def reason(snapshot: Snapshot, entry: Entry, lack: Shortfall | None) -> str:
    """Why the entry has its standing, in a sentence or two."""
    if entry.standing is Standing.CORE:
        text = f"The mode {snapshot.mode.name} sends its whole definition with each request."
        if entry.name in snapshot.view.doors:
            text += " It is a built-in tool: the model reaches other entries through it."
        return text
    if entry.standing is Standing.HINTED:
        return "The model gets its name and a short hint, and can look up the rest."
    if lack is None:
        return entry.cause.reason
    lacking = count(lack.lacking, "byte")
    text = f"The model finds it only by searching. It needs {lacking} more for its name."
    if entry.standing is Standing.BARE:
        text = f"Only its name fit. It needs {lacking} more for its hint."
    heaviest = ", ".join(f"{label} {taken} B" for label, taken in lack.heaviest)
    return f"{text} Largest before it: {heaviest}." if heaviest else text


def how_to_fit(snapshot: Snapshot, lack: Shortfall) -> str:
    """The size limit at which the entry gets more, and the file to set it in."""
    enough = snapshot.view.settings.ceiling + lack.lacking
    return (
        f"Raise the size limit: set `ceiling = {enough}` under [catalog] in {CONFIG_FILE}. "
        "Or shorten the first sentence of an earlier description."
    )


def turn_bytes(entry: Entry) -> int:
    """What the entry adds to every request."""
    return entry.doc.size if entry.doc and entry.standing is Standing.CORE else size(entry.listed)


class HintLoss(NamedTuple):
    """`was_cut` says that the byte limit ended the hint, and not a full stop."""

    hint: str
    lost: str
    was_cut: bool


def hint_loss(snapshot: Snapshot, entry: Entry) -> HintLoss:
    """The entry's hint, and the rest of its disclosure."""
    hint = index.hint(entry.disclosure, snapshot.view.settings.hint_bytes)
    lost = entry.disclosure.strip().removeprefix(hint)
    if hint == index.sentence(entry.disclosure):
        return HintLoss(hint, lost.lstrip(". \r\n"), False)
    return HintLoss(hint, lost, True)


def overflow_advice(snapshot: Snapshot) -> str:
    """What to do if most entries overflow the index, and else an empty string."""
    packed = snapshot.view.index
    unlisted, total = len(packed.overflow), len(packed.overflow) + len(packed.slots)
    if unlisted <= total / 2 or snapshot.view.settings.rules == NAMESPACED:
        return ""
    return (
        f"{unlisted:,} of {total:,} entries are only counted, so the model finds them only by "
        f'searching. With `rules = "{NAMESPACED}"` under [catalog] in shelfscope.toml, each server '
        "or labelled manifest gets a line of its own. Or raise the size limit, `ceiling`, there."
    )
