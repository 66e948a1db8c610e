"""The left side: every entry by standing, and why the selected one stands there."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.timer import Timer

from shelfscope.app.live_app import StateView
from shelfscope.app.widgets.entry_detail import detail_rows
from shelfscope.app.widgets.list_sides import (
    Item,
    Served,
    Side,
    is_good_to_start_on,
    server_line,
    subject_of,
)
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import Picker
from shelfscope.core.text import one_line
from shelfscope.sources.entries import Entry
from shelfscope.sources.plan import ServerSpec

if TYPE_CHECKING:
    from textual.widgets import Input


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
        self._side: Side | None = None
        self._server_timer: Timer | None = None

    def compose(self) -> ComposeResult:
        self.picker.border_title, self.picker.border_subtitle = "Catalog", "/ filter"
        yield self.picker
        yield self.detail

    def on_mount(self) -> None:
        # A server can write to stderr at any time.
        self._server_timer = self.set_interval(0.5, self.draw_detail, pause=True)

    @property
    def server(self) -> ServerSpec | None:
        item = self.picker.current
        return item if isinstance(item, ServerSpec) else None

    @property
    def entry(self) -> Entry | None:
        chosen = subject_of(self.picker.current)
        return None if isinstance(chosen, ServerSpec) else chosen

    def state_changed(self) -> None:
        snapshot, host, old = self.state.snapshot, self.state.under_host, self._side
        context = host.context if host else None
        if snapshot is None or (self.state.host and not host):
            return
        if not old or old.snapshot is not snapshot or old.context is not context:
            self._side = Side(snapshot, context, old)
            self._fill(self._side)
            if not old or old.title != self._side.title:
                self.picker.find(is_good_to_start_on)
        else:
            # A server's state may have changed.
            self.picker.refresh_what_changed()
        self.draw_detail()

    def _fill(self, side: Side) -> None:
        wanted = self.filter.value.lower().strip() if self.filter else ""
        entries = side.matching(wanted)
        self.picker.show(side.grouped(entries, wanted))
        some = f"{len(entries):,} of " if wanted else ""
        self.picker.set_title(f"{side.title} {some}{len(side.entries):,}")

    def _draw_item(self, item: Item, width: int) -> Text:
        if isinstance(item, ServerSpec):
            return server_line(item, self.live_app.connections.state(item.label), width)
        assert self._side
        return self._side.line(item, width)

    def draw_detail(self) -> None:
        server, entry, side = self.server, self.entry, self._side
        chosen = server or entry
        self.detail.set_title(one_line(chosen.label) if chosen else "")
        if self._server_timer:
            (self._server_timer.resume if server else self._server_timer.pause)()
        if chosen and side:
            connected = self.live_app.connections.servers.get(server.label) if server else None
            self.detail.show(detail_rows(self.state, side, chosen, connected))
        else:
            self.detail.show(())
        if entry != self.state.selected:
            self.post_message(self.Changed(entry))

    def select(self, wanted: Hashable) -> None:
        """By its label, or failing that by its name or its file."""

        def has(key: str, item: Item) -> bool:
            return bool(getattr(item, key, None) == wanted)

        if any(self.picker.find(partial(has, key)) for key in ("label", "name", "file")):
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
        if self._side:
            self._fill(self._side)
            wanted = event.value.lower().strip()
            if not (
                wanted and self.picker.find(lambda i: wanted in getattr(i, "name", "").lower())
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
