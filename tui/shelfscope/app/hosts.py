"""The Resident pane's view of each skill under other hosts' budgets."""

import asyncio

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Static

from shelfscope.analysis.listings import SideBySide, as_text, under_hosts
from shelfscope.app import look
from shelfscope.app.desk import Desk, Select
from shelfscope.app.lines import Page, Picker, field
from shelfscope.core.text import clip
from shelfscope.sources.snapshot import Entry, Snapshot

_WINDOWS = (None, 32_000, 128_000, 200_000, 400_000, 1_000_000)
_COLUMN = 13
_NAMES = 34


class HostsView(Vertical):
    BINDINGS = [
        Binding(
            "w",
            "window",
            "context window",
            id="hosts.window",
            tooltip="Hosts: try the next size of context window",
        ),
    ]

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.desk = desk
        self.table = SideBySide([], ())
        self.top, self.detail = Static(classes="top"), Page()
        self.picker = Picker[int](self._draw_skill, lambda n: n)
        self._turns = 0
        self._drawn: tuple[Snapshot, int | None] | None = None

    def compose(self) -> ComposeResult:
        yield from (self.top, self.picker, self.detail)

    def action_window(self) -> None:
        self._turns += 1
        if self.desk.snapshot:
            self.draw(self.desk.snapshot)

    def draw(self, snapshot: Snapshot) -> None:
        windows = list(dict.fromkeys([snapshot.plan.context_window, *_WINDOWS]))
        window = windows[self._turns % len(windows)]
        if not self._drawn or self._drawn[0] is not snapshot or self._drawn[1] != window:
            self._drawn = snapshot, window
            self.run_worker(self._work_out(snapshot, window), exclusive=True)

    async def _work_out(self, snapshot: Snapshot, window: int | None) -> None:
        self.table = await asyncio.to_thread(under_hosts, snapshot, window)
        size = f"{window:,} tokens" if window else "unknown"
        titles = (host.title.ljust(_COLUMN) for host in self.table.hosts)
        rows = [
            look.heading("Skills under each host", f"context window {size}; w changes it"),
            *(look.line(host.summary()) for host in self.table.hosts),
            look.line(("skill".ljust(_NAMES) + "".join(titles), "bold")),
        ]
        self.top.update(Text("\n").join(rows))
        self.picker.show(range(len(self.table.skills)) or [look.line(" There are no skills.")])
        if self.desk.selected:
            self.follow(self.desk.selected)
        self._draw_detail()

    def _draw_skill(self, n: int, width: int) -> Text:
        fates = (
            look.word(host.fate(self.table.skills[n]).status, _COLUMN) for host in self.table.hosts
        )
        return look.line(look.column(look.line(self.table.skills[n].name), _NAMES - 1), " ", *fates)

    def follow(self, entry: Entry) -> None:
        self.picker.find(lambda n: self.table.skills[n].label == entry.label)
        self._draw_detail()

    def on_picker_moved(self) -> None:
        self._draw_detail()
        if (n := self.picker.current) is not None:
            self.post_message(Select(self.table.skills[n].label))

    def _draw_detail(self) -> None:
        rows = []
        for host in self.table.hosts if (n := self.picker.current) is not None else ():
            status, lost, note = host.fate(self.table.skills[n or 0])
            loss = f' Loses "{clip(lost.strip(), 400)}"' if lost else ""
            text = look.line(look.word(status), f": {note}." if note else ".", (loss, look.MUTED))
            rows.append(field(host.title, text, _COLUMN))
        self.detail.show(rows)

    def exact_text(self) -> str:
        return as_text(self.table)
