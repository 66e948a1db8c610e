"""A full-screen page for reading something whole."""

from collections.abc import Iterable

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.app.screens.dialog import Dialog
from shelfscope.app.widgets.page import Page


class Reader(Dialog[None]):
    """`exact` is the text that `C` copies."""

    AUTO_FOCUS = "Page"
    BINDINGS = [Binding("escape,q,enter", "dismiss"), Binding("C", "copy")]

    def __init__(self, title: str, rows: Iterable[Row | Text | None], exact: str = "") -> None:
        super().__init__()
        self.page, self._exact = Page(), exact
        self.page.border_title = styled.line(title)
        self.page.border_subtitle = "C copies · Esc closes"
        self.page.show(rows)

    def compose(self) -> ComposeResult:
        yield self.page

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self._exact or self.page.plain)
        self.notify("Copied.")
