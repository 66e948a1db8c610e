"""The table of groups of runs, each with its totals and a bar."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from shelfscope.analysis.listing.groups import GROUPINGS_OF_CALLS, GroupRow, total_of
from shelfscope.app import styled
from shelfscope.app.panes.runs.browser.table import Column, Table
from shelfscope.base.text import count

# These groupings come in the order of time, which has this name. The others come largest first.
_ORDERS_IN_TIME = {"day": "date", "week": "date", "prompt": "version"}
_FIRST_SORTS = {**_ORDERS_IN_TIME, "tool": "calls", "skill": "calls", "failure": "failed"}
_NUMBERS = {"RUNS": 5, "TURNS": 7, "CALLS": 7, "FAILED": 7, "COST": 9}
_NO_GROUPS = {
    "tool": "None of these runs called a tool.",
    "skill": "None of these runs used a skill.",
    "failure": "No call is known to have failed in these runs.",
}


def _figure(group: GroupRow, name: str) -> float:
    return len(group.runs) if name == "runs" else getattr(group, name) or 0


class GroupTable(Table[GroupRow]):
    """The groups of the grouping `by`. A version of the prompt has its change below its row."""

    def __init__(self) -> None:
        super().__init__(lambda group: group.key, "group-table")
        self.by = ""
        # It is None until the runs have been added up.
        self.groups: Sequence[GroupRow] | None = None
        self._key_width = 0

    def start(self, by: str) -> None:
        """Empty the table for another grouping."""
        self.by = by
        self.groups = None
        self.words = ""
        self.sorts = (_ORDERS_IN_TIME.get(by, "name"), *map(str.lower, self._numbers()))
        self.sort = _FIRST_SORTS.get(by, "cost")
        self.is_reversed = False
        self.show(())

    def _numbers(self) -> list[str]:
        if self.by == "failure":
            return ["RUNS", "FAILED"]
        return ["RUNS", "CALLS", "FAILED"] if self.by in GROUPINGS_OF_CALLS else list(_NUMBERS)

    def fill(self) -> None:
        if self.groups is None:
            self.show(self.notice("Adding up the runs…"))
            return
        self._key_width = max((cell_len(group.key) for group in self.groups), default=0)
        groups = [g for g in self.groups if self.has_words(g.key, g.change)]
        if self.sort == "name":
            groups.sort(key=lambda group: group.key.casefold())
        elif self.sort.upper() in _NUMBERS:
            groups.sort(key=lambda group: -_figure(group, self.sort))
        if self.is_reversed:
            groups.reverse()
        if groups:
            lines = [line for group in groups for line in self._lines(group)]
            total = self.row_of(total_of(groups, self.by))
            total.stylize("bold")
            self.show_in_place([*lines, total] if len(groups) > 1 else lines)
        elif self.groups:
            self.show(self.notice(f"No {self.by} matches the filter.", "Esc clears it."))
        else:
            why = _NO_GROUPS.get(self.by, "There are no runs to add up.")
            self.show(self.notice(why, "G chooses another grouping, and Esc goes back."))

    def _lines(self, group: GroupRow) -> Iterator[GroupRow | Text]:
        yield group
        for change in group.change.splitlines():
            yield from self.wrapped(styled.line((change, "yellow")), indent=3)
        for sentence in group.note.splitlines():
            yield from self.wrapped(styled.line(sentence), indent=3)
        if self.by == "prompt":
            yield Text()

    def columns(self) -> list[Column]:
        numbers = [Column(name, _NUMBERS[name], name.lower(), True) for name in self._numbers()]
        room = self.room_beside(numbers) - self.gap
        key_width = max(min(max(self._key_width, 14), room - 8), 8)
        key = Column(self.by.upper(), key_width, self.sorts[0])
        return [key, *numbers, Column("", min(max(room - key_width, 1), 32))]

    def cell(self, item: GroupRow, column: Column) -> Text:
        if column.sort == self.sorts[0]:
            # Folders differ at the end of their paths.
            is_cut = self.by == "project" and len(item.key) > column.width
            key = f"…{item.key[1 - column.width :]}" if is_cut else item.key
            return self.marked(key, "bold" if self.by == "prompt" else "")
        if not column.sort:
            return styled.line((item.bar(column.width), styled.ACCENT))
        if column.sort == "cost":
            return styled.line((item.cost_text, styled.MUTED if item.cost is None else ""))
        number = _figure(item, column.sort)
        style = "red" if column.sort == "failed" else ""
        return styled.line((f"{number:,}", style if number else styled.MUTED))

    def describe(self, item: GroupRow) -> list[Text]:
        facts = f"Enter lists its {count(len(item.runs), 'run')}"
        if self.by in GROUPINGS_OF_CALLS and item.cost is not None:
            facts += f", which cost {item.cost_text} in all"
        facts += "."
        if item.failed and self.by != "failure":
            facts = f"{item.failed:,} of {count(item.calls, 'call')} failed. {facts}"
        if item.has_unpriced_turns:
            facts += " Some turns have no known price."
        return [styled.line(item.key), styled.muted(facts)]
