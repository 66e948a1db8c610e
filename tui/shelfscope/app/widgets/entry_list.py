"""The left side: every entry by standing, and why the selected one stands there."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.message import Message

from shelfscope.analysis.standings import Shortfalls, turn_bytes
from shelfscope.app import styled
from shelfscope.app.live_app import StateView
from shelfscope.app.widgets.entry_detail import entry_rows, server_rows
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import Picker
from shelfscope.core.index import Standing
from shelfscope.core.text import one_line
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import Entry, Snapshot
from shelfscope.sources.tools import ToolDoc

if TYPE_CHECKING:
    from textual.widgets import Input

_MEANINGS = {
    Standing.CORE: "sent in full",
    Standing.HINTED: "name and hint",
    Standing.BARE: "name only",
    Standing.OVERFLOW: "only counted",
    Standing.UNADMITTED: "not in the reading room",
    Standing.SHADOWED: "lost its name",
    Standing.REFUSED: "could not load",
}


class Served(NamedTuple):
    """A tool again, in its server's group."""

    entry: Entry


Item: TypeAlias = Entry | Served | ServerSpec


def _key(item: Item) -> Hashable:
    if isinstance(item, Entry):
        return item.name, item.kind, item.file
    if isinstance(item, Served):
        return (item.entry.name,)
    return item.label


class EntryList(StateView):
    """The list, its filter and the box of details."""

    BINDINGS = [
        Binding("down", "to_list", show=False),
        Binding("escape", "back", "back", id="list.back"),
    ]

    @dataclass
    class Changed(Message):
        """Something else is selected, or the selected entry has changed."""

        entry: Entry | None

    @dataclass
    class Done(Message):
        """The user has pressed Enter on a server, or is done with the list."""

        server: ServerSpec | None = None

    def __init__(self) -> None:
        super().__init__()
        self.picker = Picker[Item](self._draw_item, _key)
        self.detail = Page("detail")
        self.filter: Input | None = None
        self._drawn: tuple[Snapshot, str] | None = None
        self._shortfalls: Shortfalls | None = None
        self._lowered: list[tuple[Entry, str]] = []
        self._narrowed = "", self._lowered

    def compose(self) -> ComposeResult:
        self.picker.border_title, self.picker.border_subtitle = "Catalog", "/ filter"
        yield self.picker
        yield self.detail

    def on_mount(self) -> None:
        # A server can write to stderr at any time.
        self.set_interval(0.5, lambda: self.draw_detail() if self.server else None)

    @property
    def server(self) -> ServerSpec | None:
        item = self.picker.current
        return item if isinstance(item, ServerSpec) else None

    @property
    def entry(self) -> Entry | None:
        item = self.picker.current
        if isinstance(item, Served):
            return item.entry
        return item if isinstance(item, Entry) else None

    def state_changed(self) -> None:
        if self.state.snapshot:
            self.draw(self.state.snapshot)

    def draw(self, snapshot: Snapshot) -> None:
        wanted, drawn = self.filter.value.lower().strip() if self.filter else "", self._drawn
        if not drawn or drawn[0] is not snapshot or drawn[1] != wanted:
            if not drawn or drawn[0] is not snapshot:
                self._lowered, self._narrowed = [], ("", [])
                self._shortfalls = Shortfalls(snapshot)
            self._drawn = snapshot, wanted
            entries = self._matching(snapshot, wanted)
            self.picker.show(self._items(snapshot, entries, wanted))
            shown = f"{len(entries):,} of " if wanted else ""
            self.picker.border_title = f"Catalog {shown}{len(snapshot.entries):,}"
            if not drawn:
                self.picker.find(lambda item: isinstance(item, Entry) and item.standing != "core")
        self.picker.refresh()
        self.draw_detail()

    def _matching(self, snapshot: Snapshot, wanted: str) -> list[Entry]:
        if not wanted:
            return list(snapshot.entries)
        # Typing on can only narrow the last result.
        before, rows = self._narrowed
        if not before or not wanted.startswith(before):
            rows = self._lowered = self._lowered or [
                (e, f"{e.standing} {e.kind} {e.name} {e.disclosure}".lower())
                for e in snapshot.entries
            ]
        for word in wanted.split():
            rows = [row for row in rows if word in row[1]]
        self._narrowed = wanted, rows
        return [entry for entry, _ in rows]

    def _items(self, snapshot: Snapshot, entries: list[Entry], wanted: str) -> list[Item | Text]:
        groups = defaultdict(list)
        for entry in entries:
            groups[entry.standing].append(entry)
        items: list[Item | Text] = []
        for standing, meaning in _MEANINGS.items():
            group = groups[standing]
            if group:
                title = (f"{standing} {len(group):,}", f"bold {styled.WORDS[standing]}")
                items += [styled.line(title, (f"  {meaning}", styled.MUTED)), *group]
        servers: list[Item] = []
        for label, spec in snapshot.plan.servers.items():
            tools = [
                Served(e) for e in entries if isinstance(e.doc, ToolDoc) and e.doc.label == label
            ]
            if tools or wanted in f"server {label}".lower():
                servers += [spec, *tools]
        if servers:
            items += [
                styled.heading(f"servers {len(snapshot.plan.servers)}", "c connects"),
                *servers,
            ]
        return items or [styled.muted("Nothing matches. Esc clears the filter.")]

    def _draw_item(self, item: Item, width: int) -> Text:
        if isinstance(item, ServerSpec):
            return styled.spread(
                styled.line(item.label),
                styled.word(self.live_app.connections.state(item.label)),
                width,
            )
        if isinstance(item, Served):
            return styled.spread(
                styled.line("  ", item.entry.name), styled.word(item.entry.standing), width
            )
        cost = turn_bytes(self._drawn[0], item) if self._drawn else 0
        label = styled.line(("skill " if item.kind == "skill" else "", styled.MUTED), item.name)
        figure = styled.in_bytes(cost) if cost else item.standing
        return styled.spread(label, styled.muted(figure), width)

    def draw_detail(self) -> None:
        server, entry = self.server, self.entry
        chosen = server or entry
        self.detail.border_title = Content(one_line(chosen.label) if chosen else "")
        if server:
            connected = self.live_app.connections.servers.get(server.label)
            self.detail.show(server_rows(self.state, server, connected))
        elif entry and self._drawn and self._shortfalls:
            self.detail.show(
                entry_rows(self.state, self._drawn[0], entry, self._shortfalls.of(entry))
            )
        else:
            self.detail.show(())
        if entry != self.state.selected:
            self.post_message(self.Changed(entry))

    def select(self, label: Hashable) -> None:
        if self.picker.find(
            lambda item: isinstance(item, Entry | ServerSpec) and item.label == label
        ):
            self.on_picker_moved()

    def on_picker_moved(self) -> None:
        self.draw_detail()
        self.detail.scroll_home(animate=False)

    def on_picker_picked(self) -> None:
        self.post_message(self.Done(self.server))

    async def start_filter(self) -> None:
        if self.filter is None:
            from shelfscope.app.widgets.inputs import LineInput

            self.filter = LineInput(placeholder="filter by name, words or standing", compact=True)
            await self.mount(self.filter, before=0)
        self.filter.display = True
        self.screen.set_focus(self.filter)

    def on_input_changed(self, event: "Input.Changed") -> None:
        if self._drawn:
            self.draw(self._drawn[0])
            wanted = event.value.lower().strip()
            if not (
                wanted
                and self.picker.find(lambda i: isinstance(i, Entry) and wanted in i.name.lower())
            ):
                self.picker.reveal_cursor()
            self.on_picker_moved()

    def on_input_submitted(self) -> None:
        self.action_to_list()

    def action_to_list(self) -> None:
        self.picker.focus()

    def action_back(self) -> None:
        if self.filter and self.filter.display:
            self.filter.value, self.filter.display = "", False
            self.picker.focus()
        else:
            self.post_message(self.Done())
