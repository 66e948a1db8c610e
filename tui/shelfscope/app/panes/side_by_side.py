"""The Resident pane's view of each skill under other hosts' budgets."""

import asyncio

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.widgets import Static

from shelfscope.analysis.listings import SideBySide, as_text, under_hosts
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.live_app import StateView
from shelfscope.app.messages import Select
from shelfscope.app.widgets.page import Page, field
from shelfscope.app.widgets.picker import Picker
from shelfscope.core.text import clip
from shelfscope.sources.snapshot import Entry, Snapshot

_WINDOWS = (None, 32_000, 128_000, 200_000, 400_000, 1_000_000)
_COLUMN = 13
_NAMES = 34


class SideBySideView(StateView):
    """A row for each skill, and what each host does with the marked one."""

    BINDINGS = [bind("w", "window", "Hosts: try the next size of context window", "context window")]

    def __init__(self) -> None:
        super().__init__()
        self.table = SideBySide([], ())
        self.top, self.detail = Static(classes="top"), Page()
        self.picker = Picker[int](self._draw_skill, lambda n: n)
        self._turns = 0
        self._drawn: tuple[Snapshot, int | None] | None = None

    def compose(self) -> ComposeResult:
        yield from (self.top, self.picker, self.detail)

    def action_window(self) -> None:
        self._turns += 1
        if self.state.snapshot:
            self.draw(self.state.snapshot)

    def draw(self, snapshot: Snapshot) -> None:
        windows = list(dict.fromkeys([snapshot.plan.context_window, *_WINDOWS]))
        window = windows[self._turns % len(windows)]
        if not self._drawn or self._drawn[0] is not snapshot or self._drawn[1] != window:
            self._drawn = snapshot, window
            self._apply_the_hosts_rules(snapshot, window)

    @work(exclusive=True, exit_on_error=False)
    async def _apply_the_hosts_rules(self, snapshot: Snapshot, window: int | None) -> None:
        self.table = await asyncio.to_thread(under_hosts, snapshot, window)
        size = f"{window:,} tokens" if window else "unknown"
        titles = (host.title.ljust(_COLUMN) for host in self.table.hosts)
        rows = [
            styled.heading("Skills under each host", f"context window {size}; w changes it"),
            *(styled.line(host.summary()) for host in self.table.hosts),
            styled.line(("skill".ljust(_NAMES) + "".join(titles), "bold")),
        ]
        self.top.update(Text("\n").join(rows))
        self.picker.show(range(len(self.table.skills)) or [styled.line(" There are no skills.")])
        if self.state.selected:
            self.follow(self.state.selected)
        self._draw_detail()

    def _draw_skill(self, n: int, width: int) -> Text:
        fates = (
            styled.word(host.fate(self.table.skills[n]).status, _COLUMN)
            for host in self.table.hosts
        )
        return styled.line(
            styled.column(styled.line(self.table.skills[n].name), _NAMES - 1), " ", *fates
        )

    def follow(self, entry: Entry) -> None:
        self.picker.find(lambda n: self.table.skills[n].label == entry.label)
        self._draw_detail()

    def on_picker_moved(self) -> None:
        self._draw_detail()
        if self.picker.current is not None:
            self.post_message(Select(self.table.skills[self.picker.current].label))

    def _draw_detail(self) -> None:
        rows, at = [], self.picker.current
        if at is not None:
            for host in self.table.hosts:
                status, lost, note = host.fate(self.table.skills[at])
                text = styled.line(styled.word(status), f": {note}." if note else ".")
                if lost:
                    text += styled.muted(f' Loses "{clip(lost.strip(), 400)}"')
                rows.append(field(host.title, text, _COLUMN))
        self.detail.show(rows)

    def exact_text(self) -> str:
        return as_text(self.table)
