"""The lines above the browser's table: the filter, the status and the headings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from shelfscope.app import styled
from shelfscope.app.panes.runs.browser.table import Table
from shelfscope.app.widgets.inputs import LineInput

_MAX_LENGTH = 500


def status_text(summary: str, by: str, sort: str) -> Text:
    """Such as "12 of 50 runs · $0.14 · by: none · sort: cost". A click changes `by` or `sort`."""
    grouping = styled.clickable(styled.line(styled.muted("by: "), by), "app.simulate_key('G')")
    order = styled.clickable(styled.line(styled.muted("sort: "), sort), "app.simulate_key('S')")
    return styled.muted(" · ").join([styled.line(summary), grouping, order])


def trail_text(*steps: str) -> Text:
    """The way from all runs to the table in view, which is the last step."""
    before = "".join(f"{step} / " for step in steps[:-1])
    return styled.line(styled.muted(before), (steps[-1], "bold"))


class QueryInput(LineInput):
    """Words to filter by or to search for. Enter calls `submit` before the next key is handled."""

    def __init__(self, placeholder: str, submit: Callable[[], None]) -> None:
        super().__init__(placeholder=placeholder, compact=True, max_length=_MAX_LENGTH)
        self._submit = submit

    async def action_submit(self) -> None:
        self._submit()


class TextLine(Widget):
    """Lines that are drawn by `draw`, and cut at the right edge."""

    auto_links = False

    def __init__(self, draw: Callable[[], Text], id: str) -> None:
        super().__init__(id=id)
        self._draw = draw

    def render(self) -> Text:
        return self._draw()


class Headings(TextLine):
    """The headings of the table in view. A click on one asks for its order."""

    @dataclass
    class Clicked(Message):
        sort: str

    def __init__(self, table: Callable[[], Table[Any]]) -> None:
        super().__init__(lambda: table().headings(), "browser-headings")
        self._table = table

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (sort := self._table().sort_at(offset.x)):
            self.post_message(self.Clicked(sort))
