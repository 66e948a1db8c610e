"""The left column: every entry by status, with a box that explains the selected one."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.timer import Timer

from shelfscope.analysis.advice.standings import Shortfalls, turn_bytes
from shelfscope.app import styled
from shelfscope.app.entry_detail import entry_rows, server_rows
from shelfscope.app.frame.entry_groups import EntryGroups, Item, ServerTool
from shelfscope.app.rows import Row
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import DetailedPicker
from shelfscope.app.widgets.state_view import StateView
from shelfscope.base.text import clip_middle, count, one_line
from shelfscope.catalog.index import Standing
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.mcp.connections import Connections
from shelfscope.sources.entries import Entry
from shelfscope.sources.plan import ServerSpec

_PAUSE_BEFORE_WHY = 0.6

if TYPE_CHECKING:
    from textual.widgets import Input

    from shelfscope.analysis.answers.why import Explainer


def _key(item: Item) -> Hashable:
    if isinstance(item, Entry):
        return item.name, item.kind, item.file
    if isinstance(item, ServerTool):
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

    def __init__(self, connections: Connections, host_env: HostEnvironment) -> None:
        super().__init__()
        self.picker = DetailedPicker[Item](self._draw_item, _key)
        self.detail = Page("detail")
        self.filter: Input | None = None
        self._connections = connections
        self._groups = EntryGroups((), {})
        self._shortfalls: Shortfalls | None = None
        self._listed: tuple[object, object] = None, None
        self._server_timer: Timer | None = None
        self._host_env = host_env
        self._explainer: tuple[object, Explainer] | None = None
        # The rows that `why` adds to the details, after what they are about.
        self._explained: tuple[tuple[object, ...], list[Row]] = (), []

    def compose(self) -> ComposeResult:
        self.picker.border_title, self.picker.border_subtitle = "Catalog", "/ filter"
        yield self.picker
        yield self.detail

    def on_mount(self) -> None:
        # A server can write to stderr at any time.
        self._server_timer = self.set_interval(0.5, self._draw_detail, pause=True)

    @property
    def server(self) -> ServerSpec | None:
        item = self.picker.current
        return item if isinstance(item, ServerSpec) else None

    @property
    def entry(self) -> Entry | None:
        item = self.picker.current
        if isinstance(item, ServerTool):
            return item.entry
        return item if isinstance(item, Entry) else None

    def state_changed(self) -> None:
        snapshot, host = self.state.snapshot, self.state.under_host
        if snapshot is None or not self.state.is_ready:
            return
        if snapshot is self._listed[0] and host is self._listed[1]:
            # A server's state may have changed.
            self.picker.refresh_what_changed()
        else:
            was_catalog = self._listed[0] is not None and self._listed[1] is None
            is_other_kind = self._listed[0] is None or was_catalog != (host is None)
            self._listed = snapshot, host
            entries = host.context.entries if host else snapshot.entries
            self._groups = EntryGroups(entries, snapshot.plan.servers)
            self._shortfalls = Shortfalls(snapshot, self._shortfalls)
            self._fill()
            if is_other_kind:
                # There is little to explain about a core tool, so start on something else.
                self.picker.find(lambda item: getattr(item, "standing", None) is not Standing.CORE)
        self._draw_detail()

    def _fill(self) -> None:
        query = self.filter.value.lower().strip() if self.filter else ""
        entries = self._groups.matching(query)
        self.picker.show(self._groups.grouped(entries, query))
        matches = f"{len(entries):,} of " if query else ""
        owner = registry.title(self.state.host) if self.state.host else "Catalog"
        total = count(len(self._groups.entries), "entry", "entries")
        self.picker.set_title(f"{owner}: {matches}{total}")

    def _draw_item(self, item: Item, width: int) -> Text:
        if isinstance(item, ServerSpec):
            left, right = styled.line(item.label), styled.word(self._connections.state(item.label))
        elif isinstance(item, ServerTool):
            left, right = styled.line("  ", item.entry.name), styled.word(item.entry.state)
        elif item.standing:
            cost = turn_bytes(item)
            left = styled.line(styled.muted(item.label.removesuffix(item.name)), item.name)
            right = styled.muted(styled.in_bytes(cost) if cost else "")
        else:
            right = styled.muted("not as predicted" if item.predicted else item.kind)
            left = styled.line(clip_middle(item.name, max(width - right.cell_len - 1, 4)))
        return styled.spread(left, right, width)

    def _draw_detail(self) -> None:
        server, entry, state = self.server, self.entry, self.state
        chosen = server or entry
        self.detail.set_title(one_line(chosen.label) if chosen else "")
        if self._server_timer:
            (self._server_timer.resume if server else self._server_timer.pause)()
        if server:
            connection = self._connections.servers.get(server.label)
            self.detail.show(server_rows(state, server, connection))
        elif entry and state.snapshot and self._shortfalls:
            rows = [*entry_rows(state, state.snapshot, entry, self._shortfalls)]
            about = state.built, state.host, entry
            if self._explained[0] != about:
                self._explained = (
                    about,
                    self._explained[1] if self._explained[0][1:] == about[1:] else [],
                )
                self._explain(entry)
            self.detail.show([*rows, *self._explained[1]])
        else:
            self.detail.show(())
        if entry != state.selected:
            self.post_message(self.Changed(entry))

    @work(exclusive=True, group="why", exit_on_error=False)
    async def _explain(self, entry: Entry) -> None:
        """The rest of `why`'s answer reads every host's files and runs, so it waits for a pause."""
        await asyncio.sleep(_PAUSE_BEFORE_WHY)
        from shelfscope.app.why_rows import explainer_for, why_rows

        state = self.state
        if self._explainer is None or self._explainer[0] != (state.built, state.capture):
            explainer = await asyncio.to_thread(explainer_for, state, self._host_env)
            self._explainer = (state.built, state.capture), explainer
        rows = await asyncio.to_thread(list, why_rows(self._explainer[1], entry, state.host))
        self._explained = self._explained[0], rows
        self._draw_detail()

    def select(self, wanted: Hashable) -> None:
        """Select an entry by its label, or else by its name or its file."""

        def has(key: str, item: Item) -> bool:
            return bool(getattr(item, key, None) == wanted)

        if any(self.picker.find(partial(has, key)) for key in ("label", "name", "file")):
            self.on_picker_moved()

    def on_picker_moved(self) -> None:
        self._draw_detail()
        self.detail.scroll_home(animate=False)

    def on_picker_picked(self) -> None:
        self.post_message(self.Done(self.server))

    async def start_filter(self) -> None:
        if self.filter is None:
            from shelfscope.app.widgets.inputs import LineInput

            self.filter = LineInput(placeholder="filter by name, words or state", compact=True)
            await self.mount(self.filter, before=0)
            self.picker.steer_from(self.filter)
        self.filter.display = True
        self.screen.set_focus(self.filter)

    def on_input_changed(self, event: "Input.Changed") -> None:
        if self.state.is_ready:
            self._fill()
            query = event.value.lower().strip()
            if not (query and self.picker.find(lambda i: query in getattr(i, "name", "").lower())):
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
