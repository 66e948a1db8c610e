"""The first pane: the prompt and its cost, or the last edit's diff."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.dom import DOMNode
from textual.widgets import Static

from shelfscope.analysis.changes.change import Change
from shelfscope.analysis.changes.word_diff import as_lines
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.controllers import Controllers
from shelfscope.app.messages import Select
from shelfscope.app.panes import host_rows, resident_rows
from shelfscope.app.panes.context_rows import Showing, is_hosts_own, key_of_part
from shelfscope.app.panes.pane import Pane
from shelfscope.app.rows import Row, diff_rows
from shelfscope.app.widgets.page import Page
from shelfscope.base.text import count
from shelfscope.sources.entries import Entry, PartKind
from shelfscope.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfscope.app.panes.plan_view import PlanView

_MOST_EDITS = 200


class ResidentPane(Pane):
    """Its views are `text` and `diff`, which share one page."""

    BINDINGS = [
        bind("y", "own_files", "Show only your own files, or all the text", "only yours"),
        bind("z", "unfold", "Unfold or fold the host's own text", "unfold"),
        bind("B", "hold", "Hold this as the diff's baseline, or release it", "hold baseline"),
        bind("escape", "text", "Go back to the text from the diff", "back"),
    ]

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name, controllers)
        self.view = "text"
        self.showing = Showing.FOLDED
        self.top, self.page = Static(classes="top"), Page()
        self.last_edit = Static(classes="bottom")
        self.plan: PlanView | None = None
        self._drawn: tuple[object, ...] = ()
        self._drawn_change: Change | None = None
        self._followed_host: str | None = None

    @classmethod
    def key_owners(cls) -> Mapping[type[DOMNode], str]:
        from shelfscope.app.panes.plan_view import PlanView

        return {cls: "", PlanView: "text"}

    def compose(self) -> ComposeResult:
        yield from (self.top, self.page, self.last_edit)

    async def set_view(self, view: str) -> None:
        self.view = view
        # A diff starts with the edit, and has the sizes at its end.
        self.top.display = view == "text"
        self._drawn = ()
        self.page.scroll_home(animate=False)
        self.state_changed()
        self.take_focus()
        self.refresh_bindings()

    def take_focus(self) -> None:
        self.screen.set_focus(self.plan.picker if self.plan and self.plan.display else self.page)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # Esc with nowhere to go back to needs no explanation.
        return self.view != "text" if action == "text" else super().check_action(action, parameters)

    def why_not(self, action: str, parameters: tuple[object, ...]) -> str:
        host = self.state.under_host
        if action == "hold" and self.state.host:
            return "B holds a baseline for the Catalog's diff. Press o to go back to the Catalog."
        if action == "hold" and self.view != "diff":
            return "B holds a baseline for the diff. Press d to open the diff."
        if action in ("own_files", "unfold") and self.view != "text":
            return "This key works on the prompt. Press Esc to leave the diff."
        if action == "unfold" and host is None:
            return "Nothing is folded here. z unfolds a host's own text: press o to choose a host."
        if action == "unfold" and host and not any(map(is_hosts_own, host.context.parts)):
            return "The host's own text is not in the files. Press a to ask the host for it."
        return ""

    async def action_text(self) -> None:
        await self.set_view("text")

    def action_hold(self) -> None:
        self.controllers.workspace.live.hold(not self.state.built.held)

    def action_own_files(self) -> None:
        self._toggle(Showing.OWN_FILES)

    def action_unfold(self) -> None:
        self._toggle(Showing.UNFOLDED)

    def _toggle(self, showing: Showing) -> None:
        self.showing = Showing.FOLDED if self.showing is showing else showing
        self.page.scroll_home(animate=False)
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
        state, host, width = self.state, self.state.under_host, self.size.width
        drawn = host or state.built, self.view, self.showing, width, state.ask_error
        if drawn == self._drawn:
            return
        self._drawn = drawn
        self._show_plan()
        if host:
            self.top.update(host_rows.headline(host.context), layout=False)
        else:
            self.top.update(resident_rows.figures(snapshot, width), layout=False)
        self.last_edit.update(self._last_edit(), layout=False)
        if self.view == "diff":
            self._show_diff()
        elif host:
            self.page.show(host_rows.prompt_rows(host, self.showing, state.ask_error))
        elif self.showing is Showing.OWN_FILES:
            self.page.show(resident_rows.own_rows(snapshot))
        else:
            self.page.show(resident_rows.text_rows(snapshot, state.paths))
        if state.selected and not host:
            self.follow(state.selected)

    def _show_diff(self) -> None:
        self.page.show(self._diff_rows())
        if self.change != self._drawn_change:
            self._drawn_change = self.change
            self.page.scroll_home(animate=False)

    def _show_plan(self) -> None:
        host = self.state.whole_host if self.view == "text" else None
        if host and self.plan is None:
            from shelfscope.app.panes.plan_view import PlanView

            self.plan = PlanView()
            self.plan.display = False
            self.mount(self.plan, after=self.page)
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
        hint = styled.muted(" · d shows it" if self.view == "text" else "")
        return styled.line(lead, (self.change.headline(), "yellow"), hint)

    def _diff_rows(self) -> Iterator[Row | Text | None]:
        against = "the held baseline; B releases it" if self._is_held else "the save before"
        if not (self._is_held or self.state.host):
            against += "; B holds a baseline"
        yield styled.heading("What changed", f"against {against}")
        if not self.change:
            yield styled.line("Nothing has changed for the model. Edit an entry with e, and save.")
            return
        edits = self.change.edit_sections()
        if left_off := len(edits[_MOST_EDITS:]):
            note = as_lines(["C copies the whole diff."])
            edits[_MOST_EDITS:] = [(f"… {count(left_off, 'more edit')}", note)]
        for title, pieces in (*edits, *self.change.effect_sections(), *self.change.size_sections()):
            yield from (None, styled.line((title, "bold")), *diff_rows(pieces))

    def follow(self, entry: Entry) -> None:
        if entry.standing:
            self.page.choose(resident_rows.key_of(entry))
        elif self._followed_host == self.state.host and self.screen.focused is not self.page:
            # A host's prompt opens at its start, so the first selection is not followed.
            self.page.choose(entry.name if entry.kind is PartKind.TOOL else entry.file)
        self._followed_host = self.state.host

    def on_picker_moved(self) -> None:
        """Bring the text of the plan's row into view."""
        row = self.plan.picker.current if self.plan else None
        host = self.state.under_host
        if row and host:
            covered = (part for part in host.context.parts if row.cut.covers(part))
            sources = (part for part in host.context.parts if part.source == row.cut.source)
            part = next(covered, None) or next(sources, None)
            self.page.choose(part and key_of_part(part))

    def on_page_clicked(self, event: Page.Clicked) -> None:
        if event.key == resident_rows.MORE and self.state.snapshot:
            self.post_message(Select(self.state.snapshot.view.index.overflow[0].label))
        else:
            self.post_message(Select(event.key))

    def exact_text(self, snapshot: Snapshot) -> str:
        if self.view == "diff":
            return "" if self.change is None else self.change.text()
        only_own = self.showing is Showing.OWN_FILES
        if host := self.state.under_host:
            return "\n".join(p.text for p in host.context.parts if p.is_users_own or not only_own)
        if only_own:
            return "".join(part.text for part in resident_rows.own_parts(snapshot))
        return snapshot.view.render()
