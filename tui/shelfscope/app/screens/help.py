"""The help page: every key, and a glossary."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from shelfscope.app import styled
from shelfscope.app.bindings import Action, keys_of
from shelfscope.app.rows import Row
from shelfscope.app.screens.dialog import Dialog
from shelfscope.app.widgets.page import Page
from shelfscope.catalog.index import Standing
from shelfscope.sources.entries import OFF, Status

_WORDS = {
    "entry": "a skill or a tool",
    "Catalog": (
        "shelfscope's way to offer many entries cheaply: a few tools are sent in full, and the "
        "rest as a short list within a size limit"
    ),
    "Resident": "the text that stays in every request; it holds that list",
    "tool_defs": "the tool definitions that are sent in full with every request",
    "describe": "the built-in tool with which the model searches the Catalog",
    "claim": "a note made before a call runs, so that a retry of it does not act twice",
    "host": "an agent program that builds its own prompt, such as Claude Code",
    "run, turn": "one conversation with a model, and one request in it",
}
_STATES: dict[str, dict[str, str]] = {
    "An entry in the Catalog": {
        Standing.CORE: "its whole definition is sent with every request",
        Standing.HINTED: "the list has its name and the start of its description",
        Standing.BARE: "only its name fit in the size limit",
        Standing.OVERFLOW: "the list only counts it; the model finds it through describe",
        Standing.UNADMITTED: "the settings leave it out, so the model never sees it",
        Standing.SHADOWED: "another skill with the same name is used in its place",
        Standing.REFUSED: "it has an error; Findings says which",
    },
    "An entry under a host": {
        Status.WHOLE: "the model gets its whole description",
        Status.CUT: "the model gets the start of its description",
        Status.NAME_ONLY: "the model gets its name and no description",
        Status.LEFT_OUT: "the model never sees it",
        OFF: "you turned it off",
        Status.AT_RISK: "it cannot be predicted from the files; press a to ask the host",
    },
}
_TERM_WIDTH = 16


class Help(Dialog[None]):
    """The words come first, then the keys of the pane that is shown, then all the others."""

    AUTO_FOCUS = "Page"
    BINDINGS = [Binding("escape,q,question_mark,f1", "dismiss")]

    def __init__(
        self, actions: Iterable[Action], pane: str, title_of: Callable[[str], str]
    ) -> None:
        super().__init__()
        self._actions = sorted(actions, key=lambda action: action.pane != pane)
        self._title_of = title_of

    def compose(self) -> ComposeResult:
        page = Page()
        page.border_title, page.border_subtitle = "Help", "↑↓ scroll · Esc closes"
        page.show(self._rows())
        yield page

    def _rows(self) -> Iterator[Row | Text | None]:
        yield styled.heading("Words")
        for term, meaning in _WORDS.items():
            yield _term_row(term, meaning)
        yield None
        yield styled.line("Tab moves the focus. While you type, press Esc to use the keys again.")
        for title, actions in groupby(self._actions, self._section):
            yield from (None, styled.heading(title))
            for action in actions:
                yield _term_row(self._keys(action.binding), action.binding.tooltip)
        for title, states in _STATES.items():
            yield from (None, styled.heading(title))
            for state, meaning in states.items():
                yield Row(styled.line(meaning), lead=styled.word(state, _TERM_WIDTH))

    def _section(self, action: Action) -> str:
        if not action.pane:
            return "Keys everywhere"
        title = f"Keys in {self._title_of(action.pane)}"
        return f"{title}, {action.place}" if action.place else title

    def _keys(self, binding: Binding) -> str:
        shown = (self.app.get_key_display(binding.with_key(key)) for key in keys_of(binding)[:2])
        return " ".join(dict.fromkeys(shown))


def _term_row(term: str, meaning: str) -> Row:
    return Row(styled.line(meaning), lead=styled.padded(term, _TERM_WIDTH, "bold"))
