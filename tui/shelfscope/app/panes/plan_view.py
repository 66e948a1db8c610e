"""A chart of what can be cut. Marking a row shows the prompt without it, and writes nothing."""

import asyncio
import threading
from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text
from textual import work
from textual.app import ComposeResult

from shelfscope.analysis.answers.cuts import Cut, instructions_for
from shelfscope.analysis.answers.recent_use import RecentUse, recent_runs
from shelfscope.analysis.answers.trim import Planner, PlanRow
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.widgets.picker import Picker
from shelfscope.app.widgets.state_view import StateView
from shelfscope.base.text import clip_middle, count
from shelfscope.prompts.bill import bar
from shelfscope.prompts.prices import Prices, dollars

# The plan is worked out this long after a save, so that the screen is drawn first.
_DELAY = 0.15
_BAR = 10
_WAITING = "Working out the savings…"


class _Abandoned(Exception):
    """The plan that is being worked out is out of date."""


class PlanView(StateView):
    """Marks are kept by name, so they outlast a save."""

    KEYS_WORK = "in a host's list of what can be cut"
    BINDINGS = [
        bind("space", "mark", "Mark the row as off, or as on again; nothing is written", "mark"),
        bind("U", "mark_unused", "Mark all that the recent runs never used", "mark unused"),
        bind("C", "copy_steps", "Copy how to switch off the marked rows", "copy how"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.picker = Picker[PlanRow](self._draw_row, lambda row: row.cut.key, "plan")
        self._rows: Sequence[PlanRow] = ()
        self._marked: set[object] = set()
        self._planner: Planner | None = None
        self._host: HostBuilder | None = None
        self._rate: float | None = None
        self._summary = ""

    def compose(self) -> ComposeResult:
        yield self.picker

    def on_mount(self) -> None:
        self.watch(self.picker, "has_focus", self._draw_title)

    def why_not(self, action: str, parameters: tuple[object, ...]) -> str:
        if action in ("mark", "mark_unused") and not self._rows:
            return "There is no row to mark." if self._planner else _WAITING
        if action == "mark_unused" and not any(row.is_unused for row in self._rows):
            return "No row is known to be unused. That takes more of this host's runs here."
        if action == "copy_steps" and not self._cuts:
            # The app's own C then copies the prompt.
            return "No row is marked. Press Space to mark one."
        return ""

    def plan_for(self, host: HostBuilder) -> None:
        if host is not self._host:
            if self._host is None or host.name != self._host.name:
                self._marked.clear()
                self._show(None, ())
            self._host = host
            self._work_out_the_plan(host)

    @work(exclusive=True, exit_on_error=False)
    async def _work_out_the_plan(self, host: HostBuilder) -> None:
        stop, snapshot = threading.Event(), self.state.snapshot
        prices = Prices(snapshot.plan.prices if snapshot else None)

        def pause() -> None:
            if stop.is_set():
                raise _Abandoned

        def plan() -> tuple[Planner, list[PlanRow]]:
            own = replace(host, host_env=host.host_env.afresh())
            use = RecentUse.of_host(own, recent_runs(own.host_env, [host.name]))
            planner, self._rate = Planner(own), use.monthly_rate(prices, None)
            return planner, planner.rows(use, pause)

        try:
            await asyncio.sleep(_DELAY)
            self._show(*await asyncio.to_thread(plan))
        finally:
            stop.set()

    def _show(self, planner: Planner | None, rows: Sequence[PlanRow]) -> None:
        self._planner, self._rows = planner, rows
        waiting = "Nothing of yours can be switched off." if planner else _WAITING
        self.picker.show(rows or [styled.muted(f" {waiting}")])
        self._apply_marks()

    @property
    def _cuts(self) -> list[Cut]:
        return [row.cut for row in self._rows if row.cut.key in self._marked]

    def _apply_marks(self) -> None:
        cuts, trimmed = self._cuts, None
        self._summary = ""
        if self._planner and self._host and cuts:
            saving = self._planner.saving(cuts)
            money = (
                f", {dollars(saving.tokens * self._rate)} a month"
                if saving.tokens and self._rate
                else ""
            )
            self._summary = f"{len(cuts):,} off: {saving.text()}{money}"
            trimmed = self._host, replace(self._host, what_if=self._planner.context_without(cuts))
        self._draw_title()
        self.refresh_bindings()
        self.picker.refresh()
        if trimmed or self.state.trimmed:
            self.update_state(trimmed=trimmed)

    def _draw_title(self) -> None:
        """The title names only a key that works now."""
        title = "What can be cut, in tokens"
        if self._rows:
            title += ": Space marks a row" if self.picker.has_focus else ": press 1 to choose"
        self.picker.set_title(self._summary or title)

    def _draw_row(self, row: PlanRow, width: int) -> Text:
        cut, saving, is_marked = row.cut, row.saving, row.cut.key in self._marked
        amount = "unknown" if saving.tokens is None else f"≈{saving.tokens:,}"
        right = styled.line(
            (
                f"restores {count(saving.refilled, 'description')} " if saving.refilled else "",
                "green",
            ),
            ("never used " if row.is_unused else "", "yellow"),
            styled.muted("too early to tell " if row.is_too_early else ""),
            styled.muted(f"{count(row.used, 'use')} " if row.used else ""),
            styled.muted("at least " if saving.tokens and saving.is_partial else ""),
            styled.padded(
                bar(saving.tokens or 0, self._rows[0].saving.tokens or 1, _BAR), _BAR, styled.ACCENT
            ),
            (f"{amount:>8}", "bold"),
        )
        name = clip_middle(cut.name, max(width - right.cell_len - len(cut.kind) - 6, 8))
        box = "[x] " if is_marked else "[ ] "
        left = styled.line(box, (name, "strike" if is_marked else ""), styled.muted(f" {cut.kind}"))
        return styled.spread(left, right, width)

    def action_mark(self) -> None:
        if self.picker.current:
            self._marked ^= {self.picker.current.cut.key}
            self._apply_marks()

    def on_picker_picked(self) -> None:
        self.action_mark()

    def action_mark_unused(self) -> None:
        unused = {row.cut.key for row in self._rows if row.is_unused}
        self._marked = self._marked - unused if unused <= self._marked else self._marked | unused
        self._apply_marks()

    def action_copy_steps(self) -> None:
        if self._host:
            steps = "\n".join(instructions_for(self._cuts, self._host.host_env))
            self.app.copy_to_clipboard(steps)
            self.notify(f"Copied:\n{steps}", timeout=8)
