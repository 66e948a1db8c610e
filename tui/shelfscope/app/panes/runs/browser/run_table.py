"""The table of runs. Under a row that is unfolded come its sub-agents, forks and trials."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.text import Text

from shelfscope.analysis.listing.rows import RunRow, date_text, kind_of, rows_of, sorted_rows
from shelfscope.app import styled
from shelfscope.app.panes.runs.browser.row_filter import project_name
from shelfscope.app.panes.runs.browser.table import Column, Table, cost_cell
from shelfscope.base.text import count
from shelfscope.prompts.prices import Prices

Identity = tuple[str, str]
_SORTS = ("started", "cost", "turns", "problems", "agent", "about")
# The words that say what is folded into a row are shortened to leave its title this many cells.
_MIN_TITLE_WIDTH = 28


def folded_text(row: RunRow) -> str:
    """What is folded into a row, such as "2 sub-agents, 1 fork"."""
    kinds = Counter(kind_of(run) or "run" for run in row.folded)
    return ", ".join(count(number, kind) for kind, number in kinds.items())


def _widest(texts: Iterable[str]) -> int:
    return max(map(cell_len, set(texts)), default=0)


class RunTable(Table[RunRow]):
    """`unfolded` has the identities of the rows whose folded runs are listed."""

    def __init__(self) -> None:
        super().__init__(lambda row: row.run.identity, "run-table")
        self.sorts = _SORTS
        self.sort = _SORTS[0]
        self.unfolded: set[Identity] = set()
        # The words to mark in the rows.
        self.marked_words: Sequence[str] = ()
        # For each run that is listed under another, that other run.
        self.parents: dict[Identity, Identity] = {}
        self._shows_projects = False
        self._agent_width = 0
        self._project_width = 0
        self._problems_width = 0

    def measure(self, rows: Sequence[RunRow], shows_projects: bool) -> None:
        """Size the columns for all the rows, so that they keep still while the user filters."""
        self._shows_projects = shows_projects
        self.sorts = (*_SORTS, "project") if shows_projects else _SORTS
        if self.sort not in self.sorts:
            self.sort = _SORTS[0]
        self._agent_width = _widest(row.agent for row in rows)
        self._problems_width = _widest(row.problems_text for row in rows)
        if shows_projects:
            self._project_width = _widest(project_name(row.run) for row in rows)
        self.refresh()

    def in_order(self, rows: Sequence[RunRow]) -> list[RunRow]:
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

    def with_unfolded(self, rows: Sequence[RunRow], prices: Prices) -> Sequence[RunRow]:
        """The rows, each followed by the runs that are folded into it if it is unfolded."""
        self.parents = {}
        if not self.unfolded:
            return rows
        listed = []
        for row in rows:
            listed.append(row)
            if row.folded and row.run.identity in self.unfolded:
                listed += rows_of(row.folded, prices, unfolded=True)
                self.parents |= {run.identity: row.run.identity for run in row.folded}
        return listed

    def columns(self) -> list[Column]:
        longest_name = 20 if self.is_roomy else 11
        before = [Column("WHEN", 12, "started")]
        if self._shows_projects:
            width = min(max(self._project_width, 8), longest_name)
            before.append(Column("PROJECT", width, "project"))
        if self.is_roomy or not self._shows_projects:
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
                return self._marked(project_name(item.run))
            case "AGENT":
                return self._marked(item.agent, "blue")
            case "ABOUT":
                return self._about(item, column.width)
            case "TURNS":
                return styled.line(f"{item.run.turns:,}")
            case "COST":
                return cost_cell(item.cost)
        return self._marked(item.problems_text, "red")

    def _marked(self, content: str, style: str = "") -> Text:
        text = styled.line((content, style))
        if self.marked_words:
            text.highlight_words(self.marked_words, "bold underline", case_sensitive=False)
        return text

    def _about(self, row: RunRow, width: int) -> Text:
        title = self._marked(row.title or row.run.id)
        if row.run.identity in self.parents:
            return styled.line(styled.muted(f"└ {kind_of(row.run) or 'run'}: "), title)
        if not row.folded or row.run.identity in self.unfolded:
            return title
        folded = folded_text(row)
        if width - len(folded) - 1 < min(title.cell_len, _MIN_TITLE_WIDTH):
            folded = f"{len(row.folded):,} folded"
        return styled.spread(title, styled.line((folded, f"italic {styled.MUTED}")), width)

    def describe(self, item: RunRow) -> list[Text]:
        run = item.run
        facts = [run.id[:8], item.agent, count(run.calls, "call")]
        if item.folded:
            facts.append(folded_text(item))
        if self._shows_projects and run.workspace:
            facts.append(run.workspace)
        problems = f"{item.problems_text}  " if item.problems_text else ""
        return [
            styled.line(item.title or run.id),
            styled.line((problems, "red"), styled.muted(" · ".join(facts))),
        ]
