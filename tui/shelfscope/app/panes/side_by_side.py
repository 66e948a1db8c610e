"""Each skill under every host, side by side."""

import asyncio

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.widgets import Static

from shelfscope.analysis.advice.host_table import SideBySide, Skill, as_text, under_hosts
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.messages import Select
from shelfscope.app.rows import field
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import Picker
from shelfscope.app.widgets.state_view import StateView
from shelfscope.core.text import clip
from shelfscope.hosts.environment import HostEnvironment, project_of
from shelfscope.live.workspace import BuildResult
from shelfscope.sources.entries import Status
from shelfscope.sources.snapshot import Snapshot

_WINDOWS = (None, 32_000, 128_000, 200_000, 400_000, 1_000_000)
_COLUMN = 12


class SideBySideView(StateView):
    """A row for each skill, and what each host does with the marked one."""

    BINDINGS = [bind("w", "window", "Hosts: try the next size of context window", "context window")]

    def __init__(self, host_env: HostEnvironment) -> None:
        super().__init__()
        self._host_env = host_env
        self.table = SideBySide([], ())
        self.top, self.detail = Static(classes="top"), Page()
        self.picker = Picker[Skill](self._draw_skill, lambda skill: skill.real)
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
        titles = (styled.padded(host.title, _COLUMN, "bold") for host in self.table.hosts)
        rows = [
            styled.heading("Skills under each host", f"predicted; context window: {window}"),
            *(styled.line(host.summary()) for host in self.table.hosts),
            styled.line(styled.padded("skill", self._names + 1, "bold"), *titles),
        ]
        self.top.update(Text("\n").join(rows))
        self.picker.show(self.table.skills or [styled.line(" There are no skills.")])
        self._follow()

    @property
    def _names(self) -> int:
        return min(max(self.size.width - 3 - _COLUMN * len(self.table.hosts), 12), 34)

    def _draw_skill(self, skill: Skill, width: int) -> Text:
        statuses = (styled.word(host.entry(skill).status, _COLUMN) for host in self.table.hosts)
        return styled.line(styled.column(styled.line(skill.name), self._names), " ", *statuses)

    def _follow(self) -> None:
        selected = self.state.selected
        if selected and not self.picker.has_focus:
            self.picker.find(lambda skill: skill.file == selected.file)
        self._draw_detail()

    def on_picker_moved(self) -> None:
        self._draw_detail()
        if self.picker.current:
            self.post_message(Select(self.picker.current.file))

    def _draw_detail(self) -> None:
        rows, skill = [], self.picker.current
        if skill:
            for host in self.table.hosts:
                entry = host.entry(skill)
                text = styled.word(entry.status)
                if entry.cause.reason:
                    text += styled.line(f": {entry.cause.reason}. {entry.cause.fix}")
                if entry.status is Status.CUT:
                    text += styled.muted(f' Loses "{clip(entry.lost.strip(), 400)}"')
                rows.append(field(host.title, text, _COLUMN + 1))
        self.detail.show(rows)

    def exact_text(self) -> str:
        return as_text(self.table)
