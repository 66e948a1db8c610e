"""The hits of a search in the text of all runs, listed below the run that has them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.text import Text

from shelfscope.analysis.listing.rows import agent_of, date_text, kind_of
from shelfscope.analysis.listing.search import Hit, RunHits
from shelfscope.app import styled
from shelfscope.app.panes.runs.browser.table import Column, Table
from shelfscope.base.text import count
from shelfscope.runs.summary import Summary

# So many hits of one run are listed. The search inside the run shows the others.
MOST_HITS = 20


class HitRow(NamedTuple):
    """One hit, and the run that it is in."""

    run: Summary
    title: str
    hit: Hit


class HitTable(Table[HitRow]):
    """The hits for `text` so far. `place` says where the runs are, as in "in this folder"."""

    def __init__(self) -> None:
        super().__init__(lambda row: (row.run.identity, row.hit), "hit-table")
        self.text = ""
        self.place = ""
        self.is_searching = False
        self.searched = 0
        self._found: list[tuple[RunHits, str]] = []
        # The lines of the first `_laid_out` of those, for the filter's words `_laid_out_for`.
        self._lines: list[HitRow | Text] = []
        self._laid_out = 0
        self._laid_out_for = ""

    def start(self, text: str, searched: int, place: str) -> None:
        """Empty the table for a search of `searched` runs."""
        self.text = text
        self.place = place
        self.searched = searched
        self.is_searching = True
        self.words = ""
        self._found = []
        self._lines = []
        self._laid_out = 0
        self.show(())

    def add(self, found: Sequence[RunHits], titles: Mapping[tuple[str, str], str]) -> None:
        """Take more results. `fill` shows them."""
        self._found += [(each, titles.get(each.run.identity) or each.run.about) for each in found]

    def summary(self) -> str:
        """Such as "7 hits in 3 of 50 runs"."""
        hits = [len(each.hits) for each, _ in self._found if each.hits]
        parts = [f"{count(sum(hits), 'hit')} in {len(hits):,} of {count(self.searched, 'run')}"]
        if unread := sum(bool(each.problem) for each, _ in self._found):
            parts.append(f"{unread:,} not fully searched")
        if self.is_searching:
            parts.append("searching…")
        return " · ".join(parts)

    def fill(self) -> None:
        if self.words != self._laid_out_for:
            self._lines = []
            self._laid_out = 0
            self._laid_out_for = self.words
        for found, title in self._found[self._laid_out :]:
            self._lines += self._lines_of(found, title)
        self._laid_out = len(self._found)
        if self._lines:
            self.show(list(self._lines))
        elif self.is_searching:
            self.show(self.notice(f"Searching {count(self.searched, 'run')} {self.place}…"))
        elif self._found:
            self.show(self.notice("No hit matches the filter.", "Esc clears it."))
        else:
            runs = f"{count(self.searched, 'run')} {self.place}"
            nothing = f'No message, call or result in {runs} has "{self.text}".'
            advice = "f searches for other words, w changes the folders, and Esc goes back."
            self.show(self.notice(nothing, advice))

    def _lines_of(self, found: RunHits, title: str) -> Iterator[HitRow | Text]:
        run = found.run
        hits = [hit for hit in found.hits[:MOST_HITS] if self.has_words(title, hit.kind, hit.text)]
        if not hits and not found.problem:
            return
        kind = kind_of(run)
        yield styled.line(
            styled.muted(f" {date_text(run.started)} "),
            (f"{agent_of(run)} ", "blue"),
            styled.muted(f"{kind}: " if kind else ""),
            (title or run.id, "bold"),
        )
        yield from (HitRow(run, title, hit) for hit in hits)
        if found.problem:
            yield styled.line((f"   ▲ Not fully searched: {found.problem}", "yellow"))
        if (more := len(found.hits) - MOST_HITS) > 0:
            yield styled.muted(f"   … and {more:,} more. Open the run and press f to see them.")

    def columns(self) -> list[Column]:
        before = [Column("TURN", 5, is_number=True), Column("IN", 9)]
        return [*before, Column("TEXT", max(self.room_beside(before), 8))]

    def cell(self, item: HitRow, column: Column) -> Text:
        if column.heading == "TURN":
            return styled.line("" if item.hit.turn is None else str(item.hit.turn))
        return styled.muted(item.hit.kind) if column.heading == "IN" else self._line_of(item.hit)

    def _line_of(self, hit: Hit) -> Text:
        text = self.marked(hit.text)
        text.highlight_words([self.text], "bold underline yellow", case_sensitive=False)
        return text

    def describe(self, item: HitRow) -> list[Text]:
        where = "" if item.hit.turn is None else f" at turn {item.hit.turn}"
        opens = f"Enter opens the run{where}: {item.title}"
        return [self._line_of(item.hit), styled.muted(opens)]
