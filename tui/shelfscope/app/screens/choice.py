"""A dialog that asks the user to pick from a short list."""

from collections.abc import Iterable, Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.app.screens.dialog import Dialog
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import Picker


class Choice(Dialog[int | None]):
    """Dismissed with the index of the option, or None."""

    AUTO_FOCUS = "Picker"
    BINDINGS = [Binding("escape,n", "dismiss(None)"), Binding("y", "yes")]

    def __init__(
        self, title: str, options: Sequence[str], body: Iterable[Row | Text] = (), selected: int = 0
    ) -> None:
        super().__init__()
        self._question, self._body, self._selected = title, list(body), selected
        self._asks_yes = False
        self.picker = Picker[int](
            lambda n, width: styled.column(styled.line(options[n]), width), lambda n: n
        )
        self.picker.show(range(len(options)))

    @classmethod
    def yes_or_no(
        cls, title: str, body: Iterable[Row | Text], yes: str, is_yes_default: bool = True
    ) -> "Choice":
        """A question whose first option is `yes`. The default is what Enter chooses at first."""
        choice = cls(title, [f"{yes} (y)", "Cancel (n)"], body, 0 if is_yes_default else 1)
        choice._asks_yes = True
        return choice

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = styled.line(self._question)
            box.border_subtitle = "Enter chooses · Esc cancels"
            if self._body:
                page = Page()
                page.show(self._body)
                yield page
            yield self.picker

    def on_mount(self) -> None:
        self.picker.find(lambda n: n == self._selected)

    def action_yes(self) -> None:
        if self._asks_yes:
            self.dismiss(0)

    def on_picker_picked(self) -> None:
        self.dismiss(self.picker.current)
