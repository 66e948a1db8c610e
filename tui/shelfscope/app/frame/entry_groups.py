"""The content of the entry list: entries grouped by status, then servers with their tools."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, TypeAlias

from rich.text import Text

from shelfscope.app import styled
from shelfscope.catalog.index import Standing
from shelfscope.sources.entries import OFF, Entry, Status
from shelfscope.sources.plan import ServerSpec

# The groups in order, each with the note beside its heading.
_GROUPS = {
    Standing.CORE: "in every request",
    Standing.HINTED: "name and short hint",
    Standing.BARE: "its hint did not fit",
    Standing.OVERFLOW: "found by searching",
    Standing.UNADMITTED: "by the settings",
    Standing.SHADOWED: "by a namesake",
    Standing.REFUSED: "it has an error",
    Status.LEFT_OUT: "the model never sees it",
    Status.AT_RISK: "cannot be predicted",
    Status.NAME_ONLY: "no description",
    Status.CUT: "part of its description",
    Status.WHOLE: "",
    OFF: "type /off to list them",
}


class ServerTool(NamedTuple):
    """A tool that is listed a second time, under its server."""

    entry: Entry


Item: TypeAlias = Entry | ServerTool | ServerSpec


class EntryGroups:
    """Filters and groups the entries of one prompt."""

    def __init__(self, entries: Sequence[Entry], servers: Mapping[str, ServerSpec]) -> None:
        self.entries, self._servers = entries, servers
        self._last_match: tuple[str, list[tuple[Entry, str]]] = "", []

    @cached_property
    def _searchable(self) -> list[tuple[Entry, str]]:
        return [
            (e, f"{e.word} {e.kind} {e.name} {e.owner} {e.disclosure}".lower())
            for e in self.entries
        ]

    def matching(self, query: str) -> Sequence[Entry]:
        if not query:
            return self.entries
        # A query that extends the last one can only narrow its result.
        last_query, rows = self._last_match
        if not last_query or not query.startswith(last_query):
            rows = self._searchable
        for word in query.split():
            rows = [row for row in rows if word in row[1]]
        self._last_match = query, rows
        return [entry for entry, _ in rows]

    def grouped(self, entries: Sequence[Entry], query: str) -> list[Item | Text]:
        groups: dict[str, list[Item]] = defaultdict(list)
        for state, members in groupby(entries, lambda entry: OFF if entry.is_off else entry.state):
            groups[state] += members
        items: list[Item | Text] = []
        for state, note in _GROUPS.items():
            if state in groups:
                name = styled.word(state).plain
                title = (f"{name} ({len(groups[state]):,})", f"bold {styled.WORDS[state]}")
                is_folded = state == OFF and not query
                items += [styled.line(title, styled.muted(f"  {note}"))]
                items += () if is_folded else groups[state]
        servers: list[Item] = []
        for label, spec in self._servers.items():
            tools = [ServerTool(e) for e in entries if getattr(e.doc, "label", None) == label]
            if tools or query in f"server {label}".lower():
                servers += [spec, *tools]
        if servers:
            items += [styled.heading(f"servers ({len(self._servers)})", "c connects"), *servers]
        empty = "Nothing matches. Esc clears the filter." if query else "No skills or tools."
        return items or [styled.muted(empty)]
