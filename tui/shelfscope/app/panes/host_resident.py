"""The Resident pane under a host: its bill, and its prompt with each part's source."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from shelfscope.analysis.context_changes import ContextChange
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.messages import Select
from shelfscope.app.panes.context_rows import bill_rows, key_of_part, part_rows
from shelfscope.app.panes.views import PaneWithViews
from shelfscope.app.widgets.page import Page, Row
from shelfscope.core.text import tokens
from shelfscope.hosts import registry
from shelfscope.live.host import HostBuilt
from shelfscope.prompts.context import Account, Context, Evidence, PartKind, Status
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

    def change(self) -> ContextChange | None:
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
        self.top.update(self._headline(host.context), layout=False)
        last = (
            styled.muted("none yet")
            if change is None
            else styled.line((change.headline(), "yellow"))
        )
        self.last_edit.update(styled.line(styled.muted("last save: "), last), layout=False)
        self.page.show(
            self.diff_rows("the save before") if self.view == "diff" else self._rows(host)
        )

    def _headline(self, context: Context) -> Text:
        total = (f"about {tokens(context.bytes):,} tokens", "bold")
        counts = Counter(entry.status for entry in context.entries)
        tally = Text(" · ").join(
            styled.line(f"{counts[s]:,} ", styled.word(s)) for s in Status if counts[s]
        )
        lead = styled.line(f"{context.title} tells its model ", total, " before your first word")
        if context.evidence is Evidence.PREDICTED:
            lead = styled.line(
                "Your files add ", total, f" to what {context.title} tells its model"
            )
        return Text("\n").join([lead, tally])

    def _rows(self, host: HostBuilt) -> Iterator[Row | Text | None]:
        context, error = host.context, self.state.ask_error
        if error:
            yield from (
                styled.line((f"Cannot {error.action}: {error.subject}. ", "red"), error.recovery),
                None,
            )
        yield from bill_rows(context, host.place.shown, self.size.width)
        if not context.parts:
            roots = registry.host(context.host).skill_roots(host.place.afresh())
            yield styled.heading(f"No file of yours reaches {context.title} here")
            yield styled.line(
                "Looked for instructions, and for skills in ",
                ", ".join(map(host.place.shown, roots[:6])),
            )
        notes = list(context.notes)
        if context.evidence is Evidence.PREDICTED:
            notes.append(f"Press a to ask {context.title} itself, and see all that it sends.")
        yield from (None, styled.line((" ".join(notes), f"italic {styled.MUTED}")), None)
        yield from part_rows(context, host.place.shown, self._is_unfolded)

    def follow_account(self, entry: Account) -> None:
        # The pane opens on the bill, not on the entry that happens to be selected.
        if self.screen.focused is not self.page and self.has_class("opened"):
            self.page.choose(entry.name if entry.kind is PartKind.TOOL else entry.source)
        self.add_class("opened")

    def on_page_clicked(self, event: Page.Clicked) -> None:
        if isinstance(event.key, tuple):
            self.page.choose(event.key[1] and key_of_part(event.key[1]))
        else:
            self.post_message(Select(event.key))
