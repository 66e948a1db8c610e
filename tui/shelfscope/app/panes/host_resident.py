"""The Resident pane under a host: its bill, and its prompt with each part's source."""

from shelfscope.analysis.changes.change import Change
from shelfscope.app.bindings import bind
from shelfscope.app.messages import Select
from shelfscope.app.panes.context_rows import key_of_part
from shelfscope.app.panes.host_resident_rows import headline, last_save, prompt_rows
from shelfscope.app.panes.views import PaneWithViews
from shelfscope.app.widgets.page import Page
from shelfscope.sources.entries import Entry, PartKind
from shelfscope.sources.snapshot import Snapshot


class HostResidentPane(PaneWithViews):
    """A prediction at once; a capture after it, once the user has agreed to asking."""

    BINDINGS = [bind("x", "unfold", "Show or fold the host's own text", "unfold")]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._is_unfolded = False
        self._drawn: tuple[object, ...] = ()

    def action_unfold(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def change(self) -> Change | None:
        host, predicted = self.state.under_host, self.state.built.host
        if host and host.change is None and predicted:
            return predicted.change
        return host.change if host else None

    def prompt_text(self, snapshot: Snapshot) -> str:
        host = self.state.under_host
        return "\n".join(part.text for part in host.context.parts) if host else ""

    def draw(self, snapshot: Snapshot) -> None:
        host, change = self.state.under_host, self.change()
        drawn = host, self.view, self._is_unfolded, self.size.width, self.state.ask_error
        if host is None or drawn == self._drawn:
            return
        self._drawn = drawn
        self.top.update(headline(host.context), layout=False)
        self.last_edit.update(last_save(change), layout=False)
        if self.view == "diff":
            self.page.show(self.diff_rows("the save before"))
        else:
            self.page.show(
                prompt_rows(host, self.size.width, self.state.ask_error, self._is_unfolded)
            )

    def follow_account(self, entry: Entry) -> None:
        # The pane opens on the bill, not on the entry that happens to be selected.
        if self.screen.focused is not self.page and self.has_class("opened"):
            self.page.choose(entry.name if entry.kind is PartKind.TOOL else entry.file)
        self.add_class("opened")

    def on_page_clicked(self, event: Page.Clicked) -> None:
        if isinstance(event.key, tuple):
            self.page.choose(event.key[1] and key_of_part(event.key[1]))
        else:
            self.post_message(Select(event.key))
