"""The Resident pane: the exact text and its cost; what the last edit changed; other hosts."""

from shelfscope.analysis.changes.change import Change
from shelfscope.app.bindings import bind
from shelfscope.app.messages import Select
from shelfscope.app.panes.resident_rows import MORE, figures, key_of, last_edit, text_rows
from shelfscope.app.panes.views import PaneWithViews
from shelfscope.app.widgets.page import Page
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import Snapshot


class ResidentPane(PaneWithViews):
    """The Catalog's text, with what each line costs."""

    BINDINGS = [
        bind("B", "hold", "Hold this as the diff's baseline, or let it go", "hold baseline")
    ]

    def action_hold(self) -> None:
        self.live_app.workspace.hold(not self.state.built.held)

    def draw(self, snapshot: Snapshot) -> None:
        self.top.update(figures(snapshot), layout=False)
        self.last_edit.update(last_edit(self.state.built), layout=False)
        if self.view == "text":
            self.page.show(text_rows(snapshot, self.state.paths))
        elif self.state.built.held:
            self.page.show(self.diff_rows("the held baseline; B lets it go"))
        else:
            self.page.show(self.diff_rows("the rebuild before; B holds a baseline"))
        if self.state.entry:
            self.follow(self.state.entry)

    def follow(self, entry: Entry) -> None:
        self.page.choose(key_of(entry))

    def on_page_clicked(self, event: Page.Clicked) -> None:
        if event.key == MORE and self.state.snapshot:
            self.post_message(Select(self.state.snapshot.view.index.overflow[0].label))
        else:
            self.post_message(Select(event.key))

    def change(self) -> Change | None:
        return self.state.built.change

    def prompt_text(self, snapshot: Snapshot) -> str:
        return snapshot.view.render()
