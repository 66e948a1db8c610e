"""A pane that shows the prompt, the last edit's diff, or the hosts side by side."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.dom import DOMNode
from textual.widgets import Static

from shelfscope.analysis.changes.change import Change
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.panes.pane import Pane
from shelfscope.app.widgets.page import Page
from shelfscope.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfscope.app.panes.side_by_side import SideBySideView


class PaneWithViews(Pane):
    """Its views are `text`, `diff` and `hosts`. The first two share one page."""

    BINDINGS = [bind("escape", "text", "Go back to the text from the diff or the hosts", "back")]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.view = "text"
        self.top, self.page, self.last_edit = (
            Static(classes="top"),
            Page(),
            Static(classes="bottom"),
        )
        self.hosts: SideBySideView | None = None

    def compose(self) -> ComposeResult:
        yield from (self.top, self.page, self.last_edit)

    @classmethod
    def keyed_parts(cls) -> Mapping[type[DOMNode], str]:
        from shelfscope.app.panes.side_by_side import SideBySideView

        return {PaneWithViews: "diff", SideBySideView: "hosts"}

    async def set_view(self, view: str) -> None:
        if view == "hosts" and self.hosts is None:
            from shelfscope.app.panes.side_by_side import SideBySideView

            self.hosts = SideBySideView()
            await self.mount(self.hosts)
        self.remove_class(f"view-{self.view}").add_class(f"view-{view}")
        self.view = view
        for widget in self.children:
            widget.display = (widget is self.hosts) == (view == "hosts")
        self.page.scroll_home(animate=False)
        self.state_changed()
        self.take_focus()
        self.refresh_bindings()

    def take_focus(self) -> None:
        if self.hosts and self.view == "hosts":
            self.screen.set_focus(self.hosts.picker)
        else:
            self.screen.set_focus(self.page)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"text": self.view != "text", "hold": self.view == "diff"}.get(action, True)

    async def action_text(self) -> None:
        await self.set_view("text")

    def redraw(self) -> None:
        if self.hosts and self.view == "hosts":
            self.hosts.draw()
        else:
            super().redraw()

    def change(self) -> Change | None:
        raise NotImplementedError

    def prompt_text(self, snapshot: Snapshot) -> str:
        raise NotImplementedError

    def exact_text(self, snapshot: Snapshot) -> str:
        change = self.change()
        if self.hosts and self.view == "hosts":
            return self.hosts.exact_text()
        if self.view == "diff":
            return "" if change is None else change.text()
        return self.prompt_text(snapshot)

    def diff_rows(self, against: str) -> Iterator[Text | None]:
        change = self.change()
        yield from (styled.heading("What changed", f"against {against}"), None)
        if not change:
            yield styled.line(
                "Nothing has changed for the model. Edit an entry with e, and save it."
            )
            return
        for title, pieces in change.sections()[:200]:
            yield from (styled.line((title, "bold")), styled.diff_block(pieces), None)
