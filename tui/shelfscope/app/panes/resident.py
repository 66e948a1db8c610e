"""The first pane: the prompt and its cost, the last edit's diff, or the hosts side by side."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.dom import DOMNode
from textual.widgets import Static

from shelfscope.analysis.changes.change import Change
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.controllers import Controllers
from shelfscope.app.messages import Select
from shelfscope.app.panes import host_rows, resident_rows
from shelfscope.app.panes.context_rows import key_of_part
from shelfscope.app.panes.pane import Pane
from shelfscope.app.rows import Row, diff_rows
from shelfscope.app.widgets.page import Page
from shelfscope.sources.entries import Entry, PartKind
from shelfscope.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfscope.app.panes.plan_view import PlanView
    from shelfscope.app.panes.side_by_side import SideBySideView


class ResidentPane(Pane):
    """Its views are `text`, `diff` and `hosts`. The first two share one page."""

    BINDINGS = [
        bind("B", "hold", "Hold this as the diff's baseline, or release it", "hold baseline"),
        bind("x", "unfold", "Show or fold the host's own text", "unfold"),
        bind("escape", "text", "Go back to the text from the diff or the hosts", "back"),
    ]

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name, controllers)
        self.view = "text"
        self.top, self.page = Static(classes="top"), Page()
        self.last_edit = Static(classes="bottom")
        self.hosts: SideBySideView | None = None
        self.plan: PlanView | None = None
        self._is_unfolded = False
        self._drawn: tuple[object, ...] = ()
        self._followed_host: str | None = None

    @classmethod
    def key_owners(cls) -> Mapping[type[DOMNode], str]:
        from shelfscope.app.panes.plan_view import PlanView
        from shelfscope.app.panes.side_by_side import SideBySideView

        return {cls: "", SideBySideView: "hosts", PlanView: "text"}

    def compose(self) -> ComposeResult:
        yield from (self.top, self.page, self.last_edit)

    async def set_view(self, view: str) -> None:
        if view == "hosts" and self.hosts is None:
            from shelfscope.app.panes.side_by_side import SideBySideView

            self.hosts = SideBySideView(self.controllers.hosts.host_env)
            await self.mount(self.hosts)
        self.view = view
        for widget in self.children:
            widget.display = (widget is self.hosts) == (view == "hosts")
        self._drawn = ()
        self.page.scroll_home(animate=False)
        self.state_changed()
        self.take_focus()
        self.refresh_bindings()

    def take_focus(self) -> None:
        shows_hosts = self.hosts and self.view == "hosts"
        shown = self.plan.picker if self.plan and self.plan.display else self.page
        self.screen.set_focus(self.hosts.picker if self.hosts and shows_hosts else shown)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {
            "text": self.view != "text",
            "hold": self.view == "diff" and not self.state.host,
            "unfold": self.view == "text" and bool(self.state.host),
        }.get(action, True)

    async def action_text(self) -> None:
        await self.set_view("text")

    def action_hold(self) -> None:
        self.controllers.workspace.live.hold(not self.state.built.held)

    def action_unfold(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    @property
    def change(self) -> Change | None:
        """A first capture has nothing to be compared with, so it shows the prediction's change."""
        host, predicted = self.state.under_host, self.state.built.host
        if host and predicted:
            return predicted.change if host.change is None else host.change
        return self.state.built.change

    def draw(self, snapshot: Snapshot) -> None:
        if self.hosts and self.view == "hosts":
            self.hosts.draw()
            return
        state, host, width = self.state, self.state.under_host, self.size.width
        drawn = host or state.built, self.view, self._is_unfolded, width, state.ask_error
        if drawn == self._drawn:
            return
        self._drawn = drawn
        self._show_plan()
        top = host_rows.headline(host.context) if host else resident_rows.figures(snapshot)
        self.top.update(top, layout=False)
        self.last_edit.update(self._last_edit(), layout=False)
        if self.view == "diff":
            self.page.show(self._diff_rows())
        elif host:
            self.page.show(host_rows.prompt_rows(host, width, state.ask_error, self._is_unfolded))
        else:
            self.page.show(resident_rows.text_rows(snapshot, state.paths))
        if state.selected and not host:
            self.follow(state.selected)

    def _show_plan(self) -> None:
        host = self.state.whole_host if self.view == "text" else None
        if host and self.plan is None:
            from shelfscope.app.panes.plan_view import PlanView

            self.plan = PlanView()
            self.plan.display = False
            self.mount(self.plan, before=self.page)
        if self.plan:
            had_focus = self.has_focus_within and self.plan.display != bool(host)
            self.plan.display = bool(host)
            if host:
                self.call_after_refresh(self.plan.plan_for, host)
            if had_focus:
                self.call_after_refresh(self.take_focus)

    @property
    def _is_held(self) -> bool:
        return self.state.built.held and not self.state.host

    def _last_edit(self) -> Text:
        lead = styled.muted("since the baseline: " if self._is_held else "last edit: ")
        if self.change is None:
            return styled.line(lead, styled.muted("none yet"))
        if not self.change:
            return styled.line(lead, "nothing changed for the model")
        return styled.line(lead, (self.change.headline(), "yellow"))

    def _diff_rows(self) -> Iterator[Row | Text | None]:
        against = "the held baseline; B releases it" if self._is_held else "the save before"
        if not (self._is_held or self.state.host):
            against += "; B holds a baseline"
        yield from (styled.heading("What changed", f"against {against}"), None)
        if not self.change:
            yield styled.line("Nothing has changed for the model. Edit an entry with e, and save.")
            return
        for title, pieces in self.change.sections()[:200]:
            yield from (styled.line((title, "bold")), *diff_rows(pieces), None)

    def follow(self, entry: Entry) -> None:
        if entry.standing:
            self.page.choose(resident_rows.key_of(entry))
        elif self._followed_host == self.state.host and self.screen.focused is not self.page:
            # A host's prompt opens on its bill, so the first selection is not followed.
            self.page.choose(entry.name if entry.kind is PartKind.TOOL else entry.file)
        self._followed_host = self.state.host

    def on_page_clicked(self, event: Page.Clicked) -> None:
        if event.key == resident_rows.MORE and self.state.snapshot:
            self.post_message(Select(self.state.snapshot.view.index.overflow[0].label))
        elif isinstance(event.key, tuple):
            # A row of the bill, with its first part.
            self.page.choose(event.key[1] and key_of_part(event.key[1]))
        else:
            self.post_message(Select(event.key))

    def exact_text(self, snapshot: Snapshot) -> str:
        if self.hosts and self.view == "hosts":
            return self.hosts.exact_text()
        if self.view == "diff":
            return "" if self.change is None else self.change.text()
        if host := self.state.under_host:
            return "\n".join(part.text for part in host.context.parts)
        return snapshot.view.render()
