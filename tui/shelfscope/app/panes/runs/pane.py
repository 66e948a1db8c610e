"""The Runs pane: a run as the model lived it, and held against today's files."""

import asyncio
from dataclasses import dataclass
from uuid import UUID

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.widgets import Static

from shelfscope.analysis.runs.locations import RunLocations, child_of
from shelfscope.analysis.runs.replay import as_today
from shelfscope.analysis.runs.turn_context import turn_context
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.controllers import Controllers
from shelfscope.app.messages import PutInConsole, Resume
from shelfscope.app.panes import run_rows
from shelfscope.app.panes.context_rows import bill_rows, part_rows
from shelfscope.app.panes.pane import Pane
from shelfscope.app.panes.timeline import Timeline
from shelfscope.app.screens.choice import Choice
from shelfscope.app.widgets.inputs import LineInput
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import Picker
from shelfscope.app.workers import RESTARTED, run_in_thread
from shelfscope.calls.syntax import as_line
from shelfscope.core.jsontext import pretty
from shelfscope.core.text import count
from shelfscope.hosts import registry
from shelfscope.live.runs import RunFollower, RunSelection, RunsState
from shelfscope.runs.model import STORE, Event, EventKind
from shelfscope.runs.summary import Summary
from shelfscope.sources.snapshot import Snapshot


class RunsPane(Pane):
    """The runs, the timeline of the marked one, and details."""

    BINDINGS = [
        bind("n", "problem", "Go to the next problem in the run", "next problem"),
        bind("v", "seen", "Show what the model saw at this turn", "what it saw"),
        bind("f", "filter", "Search the run by words, or by tool:NAME", "search"),
        bind("u", "usage", "Show what the runs used, and what was only paid for", "usage"),
        bind("x", "problems", "Show only the problems"),
        bind("z", "fold", "Fold or unfold every turn; Enter does one, or a sub-agent"),
        bind("w", "everywhere", "List the hosts' runs in all folders, or in this one"),
        bind("s", "send", "Put the marked call into the console"),
        bind("r", "resume", "Resume the stored run in the console", "resume"),
        bind("delete,X", "delete", "Delete the stored run"),
        Binding("escape", "back", "back"),
    ]

    @dataclass
    class Read(Message):
        """The follower has something new."""

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name, controllers)
        self.top, self.chart, self.detail = Static(classes="top"), Static(classes="top"), Page()
        self.runs = Picker[Summary](run_rows.run_line, lambda run: run.identity, "run-list")
        self.timeline = Timeline()
        self.filter = LineInput(placeholder="words, or tool:NAME", compact=True)
        self.found = RunsState()
        self._follower = RunFollower(
            self.controllers.servers.store,
            self.state.paths,
            lambda _: self.post_message(self.Read()),
        )
        self._unfolded: frozenset[str] = frozenset()
        self._everywhere = False
        # What the details show in place of the run or the step: `usage`, or `seen`.
        self._whole_page = ""

    def compose(self) -> ComposeResult:
        self.filter.display = False
        yield from (self.top, self.runs, self.chart, self.filter, self.timeline, self.detail)

    def on_mount(self) -> None:
        self._follow_the_runs()

    @work(group=RESTARTED, exit_on_error=False)
    async def _follow_the_runs(self) -> None:
        await run_in_thread(self._follower.work, self._follower.close)

    def on_show(self) -> None:
        self._follower.in_view = True
        self.redraw()

    def on_hide(self) -> None:
        self._follower.in_view = False

    def draw(self, snapshot: Snapshot) -> None:
        hosts = [self.state.host] if self.state.host else registry.names()
        if set(self.state.paths) <= set(snapshot.plan.run_files):
            hosts = []
        sought = RunLocations(
            snapshot.plan.run_files,
            hosts,
            self.controllers.hosts.host_env,
            self._everywhere,
            bool(hosts),
        )
        chosen = self.runs.current.identity if self.runs.current else None
        self._follower.want(
            RunSelection(
                snapshot,
                sought,
                self.state.under_host,
                chosen,
                self._unfolded,
                self.filter.value.strip(),
            )
        )

    def on_runs_pane_read(self) -> None:
        was, self.found = self.found, self._follower.found
        if was is self.found:
            return
        self.top.update(run_rows.status(self.found, self._everywhere), layout=False)
        self.runs.show(self.found.runs)
        self.timeline.take(self.found)
        if was.run is not self.found.run or was.breaks != self.found.breaks:
            # It takes a pass over the whole run, which a new step need not wait for.
            self.call_after_refresh(self._show_chart)
        self._show_detail()
        if len(was.runs) != len(self.found.runs):
            self.redraw()
            self.refresh_bindings()

    def _show_chart(self) -> None:
        drawn = run_rows.chart_lines(self.found, self.size.width)
        self.chart.display = bool(drawn)
        self.chart.update(drawn)

    def _show_detail(self) -> None:
        step = self.timeline.current
        self.set_class(bool(self._whole_page), "whole-page")
        if self._whole_page == "usage":
            self.detail.border_title = "usage across these runs"
            self.detail.show(run_rows.usage_rows(self.found.usage))
        elif self._whole_page:
            return
        elif step and (self.timeline.has_focus or self.filter.has_focus or self.detail.has_focus):
            self.detail.border_title = f"line {self.timeline.of(step).event.line}"
            self.detail.show(self.timeline.detail_rows(step))
        else:
            self.detail.border_title = "the run"
            self.detail.show(run_rows.run_rows(self.found, self.state.location))

    def on_descendant_focus(self) -> None:
        if not self.detail.has_focus:
            self._show_detail()

    def on_picker_moved(self, event: Picker.Moved) -> None:
        if event.picker is self.runs:
            self.redraw()
            self.refresh_bindings()
        self._show_detail()
        self.detail.scroll_home(animate=False)

    def on_picker_picked(self, event: Picker.Picked) -> None:
        step, call = self.timeline.current, self.timeline.call
        if event.picker is self.runs or step is None:
            self.timeline.focus()
        elif isinstance(step, Event) and step.kind is EventKind.TURN:
            self.timeline.folded ^= {step.turn}
            self.timeline.take(self.found)
        elif call and child_of(self.timeline.of(step).run, call, self.found.runs):
            self._unfolded ^= {call.id}
            self.redraw()
        else:
            self.detail.focus()

    def on_input_changed(self) -> None:
        self.redraw()

    def on_input_submitted(self) -> None:
        self.timeline.focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("resume", "delete"):
            return self.runs.current is not None and self.runs.current.source == STORE
        return action != "back" or bool(self.filter.display or not self.runs.has_focus)

    def _show_whole(self, page: str) -> None:
        self._whole_page = page
        self._show_detail()
        self.detail.scroll_home(animate=False)
        (self.detail if page else self.timeline).focus()

    def action_problem(self) -> None:
        if self.timeline.next_problem():
            self._show_whole("")
            self._show_detail()
        elif self.found.matches is not None:
            self.notify("No step that matches the search is a problem. Esc clears the search.")
        else:
            self.notify("No call failed, and the cache held.")

    @work(exclusive=True, group="seen", exit_on_error=False)
    async def action_seen(self) -> None:
        if self.timeline.current is None:
            return
        (run, event, _), host_env = (
            self.timeline.of(self.timeline.current),
            self.controllers.hosts.host_env,
        )
        turn = max(min(event.turn + (event.kind is EventKind.USER), len(run.turns) - 1), 0)
        context = await asyncio.to_thread(turn_context, run, turn, host_env)
        self._show_whole("seen")
        self.detail.border_title = (
            f"what the model saw at turn {turn}: about {count(context.tokens, 'token')}"
        )
        changed = [
            styled.line((f"{e.name}: {e.cause.reason}.", "yellow"))
            for e in context.entries
            if e.predicted
        ]
        notes = [styled.muted(note) for note in context.notes]
        bill = bill_rows(context, host_env.shown, self.size.width)
        self.detail.show(
            [*bill, None, *changed[:100], *notes, *part_rows(context, host_env.shown, False)]
        )

    def action_filter(self) -> None:
        self.filter.display = True
        self.screen.set_focus(self.filter)

    def action_back(self) -> None:
        if self._whole_page:
            self._show_whole("")
        else:
            self.filter.value, self.filter.display = "", False
            self.runs.focus()

    def action_problems(self) -> None:
        self.timeline.only_problems = not self.timeline.only_problems
        self.timeline.take(self.found)

    def action_fold(self) -> None:
        turns = len(self.found.run.turns) if self.found.run else 0
        self.timeline.folded = set() if self.timeline.folded else set(range(turns))
        self.timeline.take(self.found)

    def action_usage(self) -> None:
        self._show_whole("" if self._whole_page == "usage" else "usage")

    def action_everywhere(self) -> None:
        self._everywhere = not self._everywhere
        self.redraw()

    def action_send(self) -> None:
        step, call, snapshot = self.timeline.current, self.timeline.call, self.state.snapshot
        if step and call and snapshot:
            name, args = as_today(
                snapshot.view, call, self.timeline.of(step).run.details([call])[0].args
            )
            self.post_message(PutInConsole(as_line(name, args) if name else str(args)))

    def action_resume(self) -> None:
        if self.runs.current:
            self.post_message(Resume(UUID(self.runs.current.id)))

    @work(exit_on_error=False)
    async def action_delete(self) -> None:
        run = self.runs.current
        if run is None:
            return
        body = [
            styled.line("Its claims go with it, so its calls could run again under the same id.")
        ]
        question = Choice.yes_or_no(f"Delete the run {run.id[:8]}?", body, "Delete it")
        if await self.app.push_screen_wait(question) == 0:
            await asyncio.to_thread(self.controllers.servers.store.delete, run.id)
            self.redraw()

    def exact_text(self, snapshot: Snapshot) -> str:
        return pretty(self.found.replay.to_json()) if self.found.replay else ""
