"""What the list holds: the Catalog's entries by standing, or a host's by status."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from rich.text import Text

from shelfscope.analysis.advice.standings import Shortfalls, turn_bytes
from shelfscope.app import styled
from shelfscope.core.index import Standing
from shelfscope.prompts.context import Context
from shelfscope.sources.entries import Entry, Status
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import Snapshot

_MEANINGS = {
    Standing.CORE: "sent in full",
    Standing.HINTED: "name and hint",
    Standing.BARE: "name only",
    Standing.OVERFLOW: "only counted",
    Standing.UNADMITTED: "not in the reading room",
    Standing.SHADOWED: "lost its name",
    Standing.REFUSED: "could not load",
    Status.LEFT_OUT: "the model never sees it",
    Status.AT_RISK: "files cannot tell",
    Status.NAME_ONLY: "no description",
    Status.CUT: "part of its description",
    Status.WHOLE: "",
}


class Served(NamedTuple):
    """A tool again, in its server's group."""

    entry: Entry


Item: TypeAlias = Entry | Served | ServerSpec


def subject_of(item: Item | None) -> Entry | ServerSpec | None:
    """What choosing the item selects."""
    return item.entry if isinstance(item, Served) else item


def is_good_to_start_on(item: Item) -> bool:
    """Little is to be said of an entry that is sent in full."""
    return getattr(item, "standing", None) is not Standing.CORE


def server_line(spec: ServerSpec, state: str, width: int) -> Text:
    """A server's line in the list."""
    return styled.spread(styled.line(spec.label), styled.word(state), width)


class Side:
    """The entries of a context if there is one, else of the Snapshot, and filtering them."""

    def __init__(self, snapshot: Snapshot, context: Context | None, earlier: "Side | None") -> None:
        self.snapshot, self.context = snapshot, context
        self.entries: Sequence[Entry] = context.entries if context else snapshot.entries
        self.shortfalls: Shortfalls = Shortfalls(snapshot, earlier.shortfalls if earlier else None)
        self.title = "Skills and tools" if context else "Catalog"
        self._narrowed: tuple[str, list[tuple[Entry, str]]] = "", []

    @cached_property
    def _searchable(self) -> list[tuple[Entry, str]]:
        def words(e: Entry) -> str:
            return f"{e.state} {e.kind} {e.name} {e.owner} {e.disclosure}"

        return [(entry, words(entry).lower()) for entry in self.entries]

    def matching(self, wanted: str) -> Sequence[Entry]:
        if not wanted:
            return self.entries
        # Typing on can only narrow the last result.
        before, rows = self._narrowed
        if not before or not wanted.startswith(before):
            rows = self._searchable
        for word in wanted.split():
            rows = [row for row in rows if word in row[1]]
        self._narrowed = wanted, rows
        return [entry for entry, _ in rows]

    def grouped(self, entries: Sequence[Entry], wanted: str) -> list[Item | Text]:
        groups: dict[str, list[Item]] = defaultdict(list)
        for word, alike in groupby(entries, attrgetter("state")):
            groups[word] += alike
        items: list[Item | Text] = []
        for word, meaning in _MEANINGS.items():
            if word in groups:
                title = (f"{word} {len(groups[word]):,}", f"bold {styled.WORDS[word]}")
                items += [styled.line(title, styled.muted(f"  {meaning}")), *groups[word]]
        servers: list[Item] = []
        for label, spec in self.snapshot.plan.servers.items():
            tools = [Served(e) for e in entries if getattr(e.doc, "label", None) == label]
            if tools or wanted in f"server {label}".lower():
                servers += [spec, *tools]
        if servers:
            items += [
                styled.heading(f"servers {len(self.snapshot.plan.servers)}", "c connects"),
                *servers,
            ]
        if items:
            return items
        return [styled.muted("Nothing matches. Esc clears the filter." if wanted else "None here.")]

    def line(self, item: Entry | Served, width: int) -> Text:
        if isinstance(item, Served):
            return styled.spread(
                styled.line("  ", item.entry.name), styled.word(item.entry.state), width
            )
        if not item.standing:
            mark = "≠ predicted" if item.predicted else item.kind
            return styled.spread(styled.line(item.name), styled.muted(mark), width)
        cost = turn_bytes(item)
        label = styled.line(styled.muted(item.label.removesuffix(item.name)), item.name)
        return styled.spread(
            label, styled.muted(styled.in_bytes(cost) if cost else item.standing), width
        )
