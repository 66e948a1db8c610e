"""Each skill, file, server, agent and hook under every host, side by side."""

import asyncio

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.widgets import Static

from shelfscope.analysis.advice.host_table import SideBySide, TableRow, as_text, under_hosts
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.messages import Select
from shelfscope.app.rows import field
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import Picker
from shelfscope.app.widgets.state_view import StateView
from shelfscope.base.text import clip, clip_middle
from shelfscope.hosts.environment import HostEnvironment, project_of
from shelfscope.live.workspace import BuildResult
from shelfscope.sources.entries import PartKind, Status
from shelfscope.sources.snapshot import Snapshot

_WINDOWS = (None, 32_000, 128_000, 200_000, 400_000, 1_000_000)
_COLUMN = 12


class SideBySideView(StateView):
    """A row for each, and what each host does with the marked one."""

    BINDINGS = [bind("w", "window", "Hosts: try the next size of context window", "context window")]

    def __init__(self, host_env: HostEnvironment) -> None:
        super().__init__()
        self._host_env = host_env
        self.table = SideBySide([], ())
        self.top, self.detail = Static(classes="top"), Page()
        self.picker = Picker[TableRow](self._draw_row, lambda row: row.key)
        self._turns = 0
        self._drawn: tuple[BuildResult, int | None] | None = None

    def compose(self) -> ComposeResult:
        yield from (self.top, self.picker, self.detail)

    def action_window(self) -> None:
        self._turns += 1
        self.draw()

    def draw(self) -> None:
        built = self.state.built
        if built.snapshot is None:
            return
        windows = list(dict.fromkeys([built.snapshot.plan.context_window, *_WINDOWS]))
        window = windows[self._turns % len(windows)]
        if self._drawn and self._drawn[0] is built and self._drawn[1] == window:
            self._follow()
            return
        self._drawn = built, window
        host_env = self._host_env.afresh()._replace(window=window)
        if self.state.host:
            self._apply_the_hosts_rules(None, host_env)
        else:
            self._apply_the_hosts_rules(
                built.snapshot, host_env._replace(folder=project_of(built.snapshot.plan.root))
            )

    @work(exclusive=True, exit_on_error=False)
    async def _apply_the_hosts_rules(
        self, snapshot: Snapshot | None, host_env: HostEnvironment
    ) -> None:
        self.table = await asyncio.to_thread(under_hosts, snapshot, host_env)
        window = f"{host_env.window:,} tokens" if host_env.window else "each host's default"
        titles = "".join(host.title.ljust(_COLUMN) for host in self.table.hosts).rstrip()
        rows = [
            styled.heading("Under each host", f"predicted; context window: {window}"),
            *(styled.line(host.summary()) for host in self.table.hosts),
            styled.line(styled.padded("name", self._names + 1, "bold"), (titles, "bold")),
        ]
        self.top.update(Text("\n").join(rows))
        groups = self.table.by_difference()
        items: list[TableRow | Text] = []
        for title, own in groups:
            items += [styled.heading(title), *own]
        self.picker.show(items or [styled.line(" No host reads any file of yours here.")])
        self._follow()

    @property
    def _names(self) -> int:
        return min(max(self.size.width - 3 - _COLUMN * len(self.table.hosts), 12), 34)

    def _draw_row(self, row: TableRow, width: int) -> Text:
        kind = "" if row.kind is PartKind.SKILL else f" {row.kind}"
        name = styled.line(clip_middle(row.name, self._names), styled.muted(kind))
        statuses = (styled.word(host.entry(row).status_word, _COLUMN) for host in self.table.hosts)
        return styled.line(styled.column(name, self._names), " ", *statuses)

    def _follow(self) -> None:
        selected = self.state.selected
        if selected and not self.picker.has_focus:
            self.picker.find(lambda row: row.file == selected.file)
        self._draw_detail()

    def on_picker_moved(self) -> None:
        self._draw_detail()
        if self.picker.current:
            self.post_message(Select(self.picker.current.file))

    def _draw_detail(self) -> None:
        rows, row = [], self.picker.current
        if row:
            for host in self.table.hosts:
                entry = host.entry(row)
                text = styled.word(entry.status_word)
                if entry.cause.reason:
                    text += styled.line(f": {entry.cause.reason}. {entry.cause.fix}")
                if entry.status is Status.CUT:
                    text += styled.muted(f' Loses "{clip(entry.lost.strip(), 400)}"')
                rows.append(field(host.title, text, _COLUMN + 1))
        self.detail.show(rows)

    def exact_text(self) -> str:
        return as_text(self.table)
