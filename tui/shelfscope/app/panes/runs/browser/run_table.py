"""The table of runs. Under a row that is unfolded come its sub-agents, forks and trials."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.text import Text

from shelfscope.analysis.listing.rows import RunRow, date_text, kind_of, sorted_rows
from shelfscope.app import styled
from shelfscope.app.panes.runs.browser.listing import Identity, Listing
from shelfscope.app.panes.runs.browser.row_filter import RowFilter, project_name
from shelfscope.app.panes.runs.browser.table import Column, Table
from shelfscope.base.text import count
from shelfscope.live.runs import RunsState
from shelfscope.runs.summary import Summary

_SORTS = ("started", "cost", "turns", "problems", "agent", "about")
# The words that say what is folded into a row give way to leave its title this many cells.
_MIN_TITLE_WIDTH = 28


def folded_text(row: RunRow) -> str:
    """What is folded into a row, such as "2 sub-agents, 1 fork"."""
    kinds = Counter(kind_of(run) or "run" for run in row.folded)
    return ", ".join(count(number, kind) for kind, number in kinds.items())


def _widest(texts: Iterable[str]) -> int:
    return max(map(cell_len, set(texts)), default=0)


class RunTable(Table[RunRow]):
    """One row for each run that a person started. `is_unfolded` lists the others too."""

    def __init__(self, id: str) -> None:
        super().__init__(lambda row: row.run.identity, id)
        self.sorts = _SORTS
        self.sort = _SORTS[0]
        self.only_problems = False
        self.is_unfolded = False
        self._listing = Listing(RunsState())
        self._filter = RowFilter((), with_projects=False)
        # The rows that pass the filters, without those that are unfolded below them.
        self._chosen: list[RunRow] = []
        self._cost = ""
        self._shows_projects = False
        self._has_many_agents = False
        self._agent_width = 0
        self._project_width = 0
        self._problems_width = 0

    def reset(self) -> None:
        """Clear the filters and the cursor, for other runs."""
        self.words = ""
        self.only_problems = False
        self.show(())

    def take(self, found: RunsState, only: Sequence[Summary] | None = None) -> None:
        """Take the listed runs, or `only` some of them. `fill` shows them."""
        self._listing = Listing(found, only)
        self._shows_projects = found.everywhere
        self.sorts = (*_SORTS, "project") if found.everywhere else _SORTS
        if self.sort not in self.sorts:
            self.sort = _SORTS[0]
        self._prepare()

    def _prepare(self) -> None:
        """Sort all the rows and size the columns, so that a keystroke need do neither."""
        rows = self._listing.rows
        if self.is_unfolded:
            rows = [*rows, *self._listing.loose_rows]
        self._filter = RowFilter(self._in_order(rows), self._shows_projects)
        agents = {row.agent for row in rows}
        self._has_many_agents = len(agents) > 1
        self._agent_width = _widest(agents)
        self._problems_width = _widest(row.problems_text for row in rows)
        if self._shows_projects:
            self._project_width = _widest(project_name(row.run) for row in rows)
        self.refresh()

    def _in_order(self, rows: Sequence[RunRow]) -> list[RunRow]:
        """The rows in the chosen order. Among equal rows the newest comes first."""
        ordered = sorted_rows(rows, self.sort)
        if self.sort == "problems":
            ordered.sort(key=lambda row: (not row.problems_text, row.problems_text))
        elif self.sort == "agent":
            ordered.sort(key=lambda row: row.agent.casefold())
        elif self.sort == "about":
            ordered.sort(key=lambda row: row.title.casefold())
        elif self.sort == "project":
            ordered.sort(key=lambda row: project_name(row.run).casefold())
        return ordered[::-1] if self.is_reversed else ordered

    def reorder(self) -> None:
        self._prepare()

    @property
    def has_folded(self) -> bool:
        """Whether there is anything to unfold."""
        return len(self._listing.runs) > len(self._listing.rows)

    def toggle_folding(self) -> None:
        """Unfold or fold every row. A run that is folded away leaves the cursor on its row."""
        was = self.current
        self.is_unfolded = not self.is_unfolded
        self._prepare()
        self.fill()
        if was:
            self.select(was.run.identity)

    def select(self, identity: Identity) -> None:
        """Put the cursor on this run, or else on the row that it is folded into."""
        if not self.find(lambda row: row.run.identity == identity):
            self.find(lambda row: any(run.identity == identity for run in row.folded))
        self.go_to_current()

    def fill(self) -> None:
        rows = self._filter.matching(self.words)
        if self.only_problems:
            rows = [row for row in rows if row.problems_text]
        self._chosen = rows
        self._cost = self._listing.cost_text(rows if self._is_narrowed else None)
        if self.is_unfolded:
            rows = self._listing.with_folded(rows)
        self.show_in_place(rows or self._why_empty())

    def _why_empty(self) -> list[Text]:
        found = self._listing.found
        if self._is_waiting:
            return self.notice("Reading the runs…")
        if not self._listing.rows:
            return self.notice("There are no runs here.") if found.runs else []
        runs = f"{count(len(self._listing.rows), 'run')} {self.place}"
        if not self.words.strip():
            return self.notice(f"No problem is known in the {runs}.", "x lists them all again.")
        has = "a problem and " if self.only_problems else ""
        fact = f'None of the {runs} has {has}"{self.words.strip()}" in its row.'
        wider = "" if found.everywhere else " w looks in all folders,"
        return self.notice(fact, f"f searches the runs' text,{wider} and Esc clears the filter.")

    @property
    def place(self) -> str:
        """Where the runs are, such as "in this folder"."""
        return self._listing.place

    @property
    def _is_waiting(self) -> bool:
        found = self._listing.found
        return not self._chosen and (found.scope is None or bool(found.progress))

    @property
    def _is_narrowed(self) -> bool:
        return bool(self.words.strip()) or self.only_problems

    def chosen_runs(self) -> Sequence[Summary]:
        """The runs that pass the filters, with those that are folded into them."""
        if not self._is_narrowed:
            return self._listing.runs
        return [run for row in self._chosen for run in (row.run, *row.folded)]

    def choice(self) -> str:
        """Which runs are listed, such as "Runs with problems in this folder"."""
        problems = " with problems" if self.only_problems else ""
        matching = f' matching "{self.words.strip()}"' if self.words.strip() else ""
        return f"Runs{problems}{matching} {self.place}"

    def summary(self) -> str:
        """How many runs are listed and what they cost, such as "12 of 50 runs · $0.14"."""
        if self._is_waiting:
            return "reading…"
        runs = count(len(self._filter), "run")
        if self._is_narrowed:
            runs = f"{len(self._chosen):,} of {runs}"
        if self.only_problems:
            runs += " with problems"
        return f"{runs} · {self._cost}" if self._cost else runs

    def columns(self) -> list[Column]:
        longest_name = 20 if self.is_roomy else 11
        before = [Column("WHEN", 12, "started")]
        if self._shows_projects:
            width = min(max(self._project_width, 8), longest_name)
            before.append(Column("PROJECT", width, "project"))
        if self.is_roomy or (self._has_many_agents and not self._shows_projects):
            before.append(Column("AGENT", min(max(self._agent_width, 6), longest_name), "agent"))
        numbers = [Column("TURNS", 6, "turns", True), Column("COST", 7, "cost", True)]
        room = self.room_beside([*before, *numbers]) - self.gap
        problems_width = max(min(self._problems_width + 2, room * 2 // 5), 9)
        about = Column("ABOUT", max(room - problems_width, 6), "about")
        return [*before, about, *numbers, Column("PROBLEMS", problems_width, "problems")]

    def cell(self, item: RunRow, column: Column) -> Text:
        match column.heading:
            case "WHEN":
                return styled.muted(date_text(item.run.started))
            case "PROJECT":
                return self.marked(project_name(item.run))
            case "AGENT":
                return self.marked(item.agent, "blue")
            case "ABOUT":
                return self._about(item, column.width)
            case "TURNS":
                return styled.line(f"{item.run.turns:,}")
            case "COST":
                return styled.line((item.cost_text, styled.MUTED if item.cost is None else ""))
        return self.marked(item.problems_text, "red")

    def _about(self, row: RunRow, width: int) -> Text:
        title = self.marked(row.title or row.run.id)
        if self.is_unfolded and row.run.identity in self._listing.folded_rows:
            return styled.line(styled.muted(f"└ {kind_of(row.run) or 'run'}: "), title)
        if kind := kind_of(row.run):
            title = styled.line(styled.muted(f"{kind}: "), title)
        if not row.folded or self.is_unfolded:
            return title
        folded = folded_text(row)
        if width - len(folded) - 1 < min(title.cell_len, _MIN_TITLE_WIDTH):
            # The lines under the table say what is folded into the chosen row.
            return title
        return styled.spread(title, styled.line((folded, f"italic {styled.MUTED}")), width)

    def describe(self, item: RunRow) -> list[Text]:
        run = item.run
        facts = [item.agent, count(run.calls, "call")]
        if item.folded:
            facts.append(folded_text(item))
        if self._shows_projects and run.workspace:
            facts.append(run.workspace)
        facts.append(run.id)
        problems = f"{item.problems_text}  " if item.problems_text else ""
        return [
            styled.line(item.title or run.id),
            styled.line((problems, "red"), styled.muted(" · ".join(facts))),
        ]
