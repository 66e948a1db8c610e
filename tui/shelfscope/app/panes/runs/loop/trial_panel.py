"""The panel under the prompt, which shows an experiment on a turn."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from rich.text import Text
from textual.content import Content

from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.app.widgets.page import Page

_DIVIDER = " │ "


class PanelContent(NamedTuple):
    """What the panel shows: two columns side by side, and rows of the full width below them.

    `keys` names the keys that act on it.
    """

    title: str
    keys: str = ""
    left: Sequence[Text] = ()
    right: Sequence[Text] = ()
    below: Sequence[Row | Text] = ()


class TrialPanel(Page):
    """It is hidden while there is nothing to show. It knows nothing of how a trial is run."""

    def __init__(self) -> None:
        super().__init__("trial")
        self.display = False
        self._content = PanelContent("")

    def present(self, content: PanelContent) -> None:
        self._content = content
        self.set_title(content.title)
        self.border_subtitle = Content(content.keys)
        self._arrange()

    def on_resize(self) -> None:
        self._arrange()

    def _arrange(self) -> None:
        self.show([*self._columns(), *self._content.below])

    def _columns(self) -> Iterator[Text]:
        width = max((self.text_width - len(_DIVIDER)) // 2, 1)
        left, right = (
            [line for text in column for line in text.wrap(self.app.console, width)]
            for column in (self._content.left, self._content.right)
        )
        for one, other in zip_longest(left, right, fillvalue=Text()):
            one.rstrip()
            other.rstrip()
            yield styled.line(styled.column(one, width), styled.muted(_DIVIDER), other)
