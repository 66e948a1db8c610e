"""The help page: every key, and what our words mean."""

from collections.abc import Iterable, Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.app.widgets.page import Page

_WORDS = (
    ("Resident", "the text that stays in every request"),
    ("dormant", "not sent in full; the model must look it up"),
    ("door", "a tool through which the model reaches what is dormant"),
    ("pin", "the hash of a skill's file, kept with a run"),
    ("standing", "what an entry got in the prompt; one of the next seven"),
    ("core", "a tool that the mode sends in full with each request"),
    ("hinted", "its name and the start of its description are in the index"),
    ("bare", "only its name fit in the index"),
    ("overflow", "counted in +N more; the model finds it only through describe"),
    ("unadmitted", "outside the reading room; the model never hears of it"),
    ("shadowed", "another skill won its name"),
    ("refused", "it could not be loaded; Findings says why"),
    ("whole", "under a host: the model gets its whole description"),
    ("cut", "the model gets the start of its description"),
    ("name only", "the model gets its name and no description"),
    ("left out", "the model never sees it"),
    ("at risk", "the files cannot tell; a asks the host"),
)


class Help(ModalScreen[None]):
    """`keys` are the bindings, each with the name of its pane."""

    AUTO_FOCUS = "Page"
    BINDINGS = [Binding("escape,q,question_mark,f1", "dismiss")]

    def __init__(self, keys: Iterable[tuple[str, Binding]]) -> None:
        super().__init__()
        self._keys = list(keys)

    def compose(self) -> ComposeResult:
        page = Page()
        page.border_title, page.border_subtitle = "Help", "↑↓ scroll · Esc closes"
        page.show(self._rows())
        yield page

    def _rows(self) -> Iterator[Row | Text | None]:
        yield styled.line("Tab moves the focus. While you type, Esc gives the letter keys back.")
        section = None
        for pane, binding in self._keys:
            if pane != section:
                section = pane
                yield from (None, styled.heading(pane.title() or "Everywhere"))
            keys = (
                self.app.get_key_display(binding.with_key(key)) for key in binding.key.split(",")
            )
            yield Row(
                styled.line(binding.tooltip),
                lead=styled.line((" ".join(list(keys)[:2]).ljust(16), "bold")),
            )
        yield from (None, styled.heading("Words"))
        for standing, meaning in _WORDS:
            yield Row(styled.line(meaning), lead=styled.word(standing, 16))
