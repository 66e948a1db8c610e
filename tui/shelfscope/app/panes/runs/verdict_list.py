"""A run's verdict: each line with its advice under it, and what each message cost."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from shelfscope.analysis.runs.chart import has_chart
from shelfscope.analysis.runs.evidence import VerdictLine
from shelfscope.analysis.runs.report import RunReport
from shelfscope.analysis.runs.spending.messages import MessageCost
from shelfscope.app import styled
from shelfscope.app.widgets.line_view import Line
from shelfscope.app.widgets.picker import Picker
from shelfscope.prompts.prices import dollars

_AMOUNT_WIDTH = 8
# The rows that it may take without the focus, on a short screen and on a tall one.
_FEW_ROWS, _MANY_ROWS = 4, 10
# The rows that it gains in a run with no chart.
_ROWS_OF_NO_CHART = 2
_PROBLEM_KINDS = ("stop", "history", "error", "loop")


class VerdictRow(NamedTuple):
    """The first row of a verdict's line. The cursor skips the rows under it."""

    line: VerdictLine
    text: Text


_Rows = list[VerdictRow | Text]


class VerdictList(Picker[VerdictRow]):
    """It shows the first lines whole and counts the rest, until it has the focus."""

    def __init__(self) -> None:
        super().__init__(lambda row, _: row.text, lambda row: row.line[:3], "verdict")
        self._report: RunReport | None = None
        self._entries: list[_Rows] = []
        self._wrapped_for = 0

    def take(self, report: RunReport | None) -> None:
        if report is not self._report:
            self._report = report
            self._wrap()

    def on_resize(self) -> None:
        if self._width != self._wrapped_for:
            self._wrap()

    def on_focus(self) -> None:
        self._arrange(has_focus=True)

    def on_blur(self) -> None:
        self._arrange(has_focus=False)

    def fit_the_screen(self) -> None:
        """Call this when the screen's height has changed."""
        self._arrange(self.has_focus)

    def line_at(self, index: int) -> Line | None:
        """A verdict is read more than it is moved about in, so it has no cursor at rest."""
        line = super().line_at(index)
        return Line(line.text) if line and line.is_chosen and not self.has_focus else line

    @property
    def _width(self) -> int:
        # It is hidden until it has rows, and has no size of its own till then.
        return max((self.size.width or self.app.size.width) - 3, _AMOUNT_WIDTH + 10)

    def _wrap(self) -> None:
        report, self._wrapped_for = self._report, self._width
        self._entries = []
        if report:
            indent = _AMOUNT_WIDTH if any(line.cost for line in report.verdict) else 0
            self._entries = [self._line_rows(line, indent) for line in report.verdict]
            self._entries += _message_entries(report.messages, self._width)
        self.fit_the_screen()

    def _arrange(self, has_focus: bool) -> None:
        most = _FEW_ROWS if self.app.has_class("short") else _MANY_ROWS
        if self._report and not has_chart(self._report):
            most += _ROWS_OF_NO_CHART
        rows: _Rows = []
        for shown, entry in enumerate(self._entries):
            if rows and len(rows) + len(entry) > most and not has_focus:
                rows = _with_hint(rows, len(self._entries) - shown, self._width)
                break
            rows += entry
        self.show(rows)
        self.display = bool(rows)

    def _line_rows(self, line: VerdictLine, indent: int) -> _Rows:
        style = "red" if line.kind in _PROBLEM_KINDS else ""
        console, width = self.app.console, self._width - indent
        first, *rest = styled.line((line.text, style)).wrap(console, width)
        if line.advice:
            rest += styled.muted(f"→ {line.advice}").wrap(console, width)
        amount = styled.padded(dollars(line.cost) if line.cost else "", indent, "bold yellow")
        # A row that the cursor skips has a narrower margin, by one cell.
        under = [styled.line(" " * (indent + 1), text) for text in rest]
        return [VerdictRow(line, styled.line(amount, first)), *under]


def _message_entries(messages: Sequence[MessageCost], width: int) -> Iterator[_Rows]:
    """A row for each message that cost something. A single one costs what the run does."""
    paid = [message for message in messages if message.cost]
    for n, message in enumerate(paid if len(paid) > 1 else ()):
        amount = styled.padded(dollars(message.cost), _AMOUNT_WIDTH, "bold yellow")
        said = styled.line(amount, styled.muted(f"turn {message.turn}: "), message.text)
        saving = Text()
        if message.saved_afresh:
            saving = styled.muted(f"{dollars(message.saved_afresh)} less in a new session")
        line = VerdictLine("message", message.text, message.turn, 0, message.cost)
        row = VerdictRow(line, styled.spread(said, saving, width))
        yield [row] if n else [styled.line((" What you asked for", "bold")), row]


def _with_hint(rows: _Rows, hidden: int, width: int) -> _Rows:
    """The rows and a count of the hidden lines, which ends the last row if there is room."""
    hint = styled.line((f"g shows {hidden:,} more", styled.ACCENT))
    *before, last = rows
    text = (last.text if isinstance(last, VerdictRow) else last).copy()
    text.rstrip()
    if text.cell_len + hint.cell_len >= width:
        return [*rows, styled.spread(Text(), hint, width + 1)]
    if isinstance(last, VerdictRow):
        return [*before, last._replace(text=styled.spread(text, hint, width))]
    return [*before, styled.spread(text, hint, width + 1)]
