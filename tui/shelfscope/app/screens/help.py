"""The help page: every key, and a glossary."""

from collections.abc import Iterable, Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.app.screens.dialog import Dialog
from shelfscope.app.widgets.page import Page

_GLOSSARY = (
    ("Resident", "the text that stays in every request"),
    ("dormant", "not sent in full; the model must look it up"),
    ("door", "a built-in tool that the model uses to find and call dormant entries"),
    ("pin", "the hash of a skill's file, kept with a run"),
    ("standing", "how much of an entry is in the Catalog's prompt; one of the next seven"),
    ("core", "a tool that the mode sends in full with each request"),
    ("hinted", "its name and the start of its description are in the index"),
    ("bare", "only its name fit in the index"),
    ("overflow", "counted in +N more; the model finds it only through describe"),
    ("unadmitted", "not listed in reading_room, so the model never sees it"),
    ("shadowed", "another skill with the same name takes precedence"),
    ("refused", "it could not be loaded; Findings says why"),
    ("whole", "under a host: the model gets its whole description"),
    ("cut", "the model gets the start of its description"),
    ("name only", "the model gets its name and no description"),
    ("left out", "the model never sees it"),
    ("at risk", "it cannot be predicted from the files; press a to ask the host"),
)


class Help(Dialog[None]):
    """`keys` has each binding with its pane's title, which is empty if it works everywhere."""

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
        yield styled.line("Tab moves the focus. While you type, press Esc to use shortcuts again.")
        section = None
        for pane, binding in self._keys:
            if pane != section:
                section = pane
                yield from (None, styled.heading(pane or "Everywhere"))
            keys = (
                self.app.get_key_display(binding.with_key(key)) for key in binding.key.split(",")
            )
            yield Row(
                styled.line(binding.tooltip),
                lead=styled.line((" ".join(list(keys)[:2]).ljust(16), "bold")),
            )
        yield from (None, styled.heading("Glossary"))
        for term, meaning in _GLOSSARY:
            yield Row(styled.line(meaning), lead=styled.word(term, 16))
