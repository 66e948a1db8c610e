"""Every action, from the bindings themselves: as the help page and as the command palette."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.dom import DOMNode
from textual.screen import ModalScreen

from shelfscope.app import look
from shelfscope.app.console import ConsolePane
from shelfscope.app.describe import DescribePane
from shelfscope.app.findings import FindingsPane
from shelfscope.app.hosts import HostsView
from shelfscope.app.lines import Page, Row
from shelfscope.app.prompt import Prompt
from shelfscope.app.resident import ResidentPane
from shelfscope.app.runs import RunsPane
from shelfscope.app.tools import ToolsPane

if TYPE_CHECKING:
    from shelfscope.app.main import Shelfscope

# Each owner of bindings, its pane, and the view of that pane in which they work.
_OWNERS: tuple[tuple[type[DOMNode], str, str | None], ...] = (
    (ResidentPane, "resident", "diff"),
    (HostsView, "resident", "hosts"),
    (ToolsPane, "tools", None),
    (DescribePane, "describe", None),
    (Prompt, "console", None),
    (ConsolePane, "console", None),
    (RunsPane, "runs", None),
    (FindingsPane, "findings", None),
)
_WORDS = (
    ("core", "a tool that the mode sends in full with each request"),
    ("hinted", "its name and the start of its description are in the index"),
    ("bare", "only its name fit in the index"),
    ("overflow", "counted in +N more; the model finds it only through describe"),
    ("unadmitted", "outside the reading room; the model never hears of it"),
    ("shadowed", "another skill won its name"),
    ("refused", "it could not be loaded; Findings says why"),
)


class Action(NamedTuple):
    binding: Binding
    owner: type[DOMNode]
    pane: str = ""
    view: str | None = None


def actions(app: App[object]) -> Iterator[Action]:
    for owner, pane, view in ((type(app), "", None), *_OWNERS):
        for binding in vars(owner)["BINDINGS"]:
            if binding.tooltip:
                yield Action(binding, owner, pane, view)


class Help(ModalScreen[None]):
    BINDINGS = [Binding("escape,q,question_mark,f1", "dismiss")]

    def compose(self) -> ComposeResult:
        page = Page()
        page.border_title, page.border_subtitle = "Help", "↑↓ scroll · Esc closes"
        page.show(self._rows())
        yield page

    def _rows(self) -> Iterator[Row | Text | None]:
        yield look.line("Tab moves the focus. While you type, Esc gives the letter keys back.")
        section = None
        for binding, _, pane, _ in actions(self.app):
            if pane != section:
                section = pane
                yield from (None, look.heading(pane.title() or "Everywhere"))
            keys = (
                self.app.get_key_display(binding.with_key(key)) for key in binding.key.split(",")
            )
            yield Row(
                look.line(binding.tooltip),
                lead=look.line((" ".join(list(keys)[:2]).ljust(16), "bold")),
            )
        yield from (None, look.heading("Standings"))
        for standing, meaning in _WORDS:
            yield Row(look.line(meaning), lead=look.word(standing, 16))


class Commands(Provider):
    def _commands(self) -> Iterator[tuple[str, Callable[[], Awaitable[None]], str]]:
        app = cast("Shelfscope", self.app)

        async def run(action: Action) -> None:
            if action.pane:
                await app.show_pane(action.pane, action.view)
            target = app.query_one(action.owner.__name__) if action.pane else app
            if not await app.run_action(action.binding.action, target):
                app.notify("That does not apply just now.", severity="warning")

        for action in actions(self.app):
            key = app.get_key_display(action.binding.with_key(action.binding.key.split(",")[0]))
            yield action.binding.tooltip, partial(run, action), f"{key}  {action.pane}".strip()

    async def discover(self) -> Hits:
        for title, run, key in self._commands():
            yield DiscoveryHit(title, run, help=key)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for title, run, key in self._commands():
            if score := matcher.match(title):
                yield Hit(score, matcher.highlight(title), run, help=key)
