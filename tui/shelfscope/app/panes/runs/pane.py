"""The Runs pane: the list of runs, and one run's verdict, chart and three views of a turn."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from uuid import UUID

from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.evidence import VerdictLine
from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.replay import as_today
from shelfscope.app import styled
from shelfscope.app.controllers import Controllers
from shelfscope.app.messages import PutInConsole, Resume
from shelfscope.app.panes.pane import Pane
from shelfscope.app.panes.runs import details, overview
from shelfscope.app.panes.runs.keys import RUNS_KEYS
from shelfscope.app.panes.runs.loop.controller import LoopController
from shelfscope.app.panes.runs.run_list import RunList
from shelfscope.app.panes.runs.turn_panel import VIEWS, TurnPanel
from shelfscope.app.panes.runs.turn_views import Mark
from shelfscope.app.screens.choice import Choice
from shelfscope.app.screens.reader import Reader
from shelfscope.app.widgets.picker import Picker
from shelfscope.app.workers import RESTARTED, run_in_thread
from shelfscope.base.jsontext import pretty
from shelfscope.base.text import snake_case
from shelfscope.calls.syntax import as_line
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.live.runs import RunFollower, RunSelection, RunsState
from shelfscope.runs.library import Scope, child_of, sub_agent_files
from shelfscope.runs.model import STORE, Event, EventKind
from shelfscope.runs.summary import Summary
from shelfscope.sources.snapshot import Snapshot


class RunsPane(Pane):
    """It opens on the newest top-level run, and moves to a newer one until the user chooses."""

    has_own_list = True
    BINDINGS = RUNS_KEYS

    @dataclass
    class Read(Message):
        """The follower has something new."""

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name, controllers)
        self.runs, self.title_line = RunList(), Static()
        self.spend_line = Static(id="spend")
        self.verdict = Picker[VerdictLine](overview.verdict_line, lambda line: line[:3], "verdict")
        self.chart, self.panel = overview.ContextChart(), TurnPanel(self._host_env)
        self.loop = LoopController(self.panel, controllers.hosts.start)
        self.found = RunsState()
        store = self.controllers.servers.store
        library = open_library(store, variables=self._host_env().variables)
        self._follower = RunFollower(library, lambda _: self.post_message(self.Read()))
        self._chosen: tuple[str, str] | None = None
        self._unfolded: frozenset[str] = frozenset()
        self._everywhere = False
        self._forked: LoopController.Forked | None = None

    def compose(self) -> ComposeResult:
        self.verdict.display = self.spend_line.display = self.chart.display = False
        yield self.runs
        above = self.title_line, self.spend_line, self.verdict, self.chart
        yield Vertical(*above, self.panel, self.loop.trial_panel, id="run")
        yield self.loop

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

    def on_resize(self) -> None:
        self._fit_list(self.runs.has_focus)

    def take_focus(self) -> None:
        self._focus(self.panel.current)

    def _focus(self, widget: Widget) -> None:
        self._fit_list(widget is self.runs)
        self.screen.set_focus(widget)

    def _fit_list(self, is_wanted: bool) -> None:
        """A narrow screen shows either the list or the run."""
        self.set_class(is_wanted, "listing")
        self.set_class(self.app.has_class("narrow") and not is_wanted, "reading")
        self.call_after_refresh(self._show_title)

    def _host_env(self) -> HostEnvironment:
        return self.controllers.hosts.host_env

    def draw(self, snapshot: Snapshot) -> None:
        scope = self._scope(snapshot.plan.run_files)
        host = self.state.under_host
        query = self.panel.step_query
        self._follower.want(
            RunSelection(snapshot, scope, host, self._chosen, self._unfolded, query)
        )

    def _scope(self, run_files: Sequence[str]) -> Scope:
        """Where to look for runs. If every PATH is a file of runs, only those are read."""
        paths = self.state.paths
        scope = Scope(self._host_env().folder, tuple(run_files), paths, everywhere=self._everywhere)
        if set(paths) <= set(run_files):
            sub_agents = [file for path in paths for file in sub_agent_files(path)]
            return scope._replace(files=(*run_files, *sub_agents))
        hosts = [self.state.host] if self.state.host else registry.names()
        return scope._replace(hosts=hosts, with_recordings=True, with_store=True)

    def on_runs_pane_read(self) -> None:
        was, self.found = self.found, self._follower.found
        found = self.found
        if was is found:
            return
        self.runs.take(found, self._everywhere)
        if found.run and self._chosen is None:
            shown = found.run.identity
            self.runs.find(lambda listed: listed.run.identity == shown)
        self._show_the_fork()
        self._show_title()
        self.verdict.show(overview.verdict_items(found.report) if found.report else ())
        self.verdict.display = bool(self.verdict.items)
        self.panel.take(
            found, list(details.detail_rows(found, self.state.location)) if not found.run else []
        )
        self.on_turn_panel_moved()
        if bool(was.report) != bool(found.report) or bool(was.run) != bool(found.run):
            self.refresh_bindings()

    def _show_title(self) -> None:
        width = max(self.title_line.size.width, 20)
        self.title_line.update(overview.title_line(self.found, width), layout=False)
        spend = self.found.report.spend if self.found.report else ()
        self.spend_line.display = bool(spend)
        is_short = self.app.has_class("short")
        self.spend_line.update(overview.spend_line(spend, width, is_short), layout=False)

    def show_run(self, test: Callable[[Summary], bool]) -> bool:
        """Choose the newest run that passes `test`. False if none is listed yet."""
        if self.runs.find(lambda listed: test(listed.run)) and self.runs.current:
            self._chosen = self.runs.current.run.identity
            self.redraw()
            return True
        return False

    def _hold_run(self) -> None:
        """A newer run must not take the place of one that the user is reading."""
        if self._chosen is None and self.found.run:
            self._chosen = self.found.run.identity
            self.redraw()

    def on_turn_panel_moved(self) -> None:
        self.chart.show(self.found.report, self.panel.turn)
        self.loop.show_trial()

    def on_context_chart_clicked(self, event: overview.ContextChart.Clicked) -> None:
        self.panel.go_to(event.turn)

    def on_picker_moved(self, event: Picker.Moved) -> None:
        if event.picker is self.runs and self.runs.current:
            self._chosen = self.runs.current.run.identity
            self.redraw()
        elif event.picker is self.verdict and self.verdict.current:
            self.panel.go_to(self.verdict.current.turn, self.verdict.current.call)
        self._hold_run()

    def on_picker_picked(self, event: Picker.Picked) -> None:
        if event.picker is self.panel.timeline:
            self._open_step()
        elif event.picker is self.verdict and (line := self.verdict.current):
            self.panel.set_view(
                {"cache-break": "Changes", "prompt": "Prompt"}.get(line.kind, "Timeline")
            )
            self.panel.go_to(line.turn, line.call)
        if event.picker in (self.runs, self.verdict):
            self.take_focus()

    def _open_step(self) -> None:
        """Enter folds a turn, unfolds a sub-agent, and shows any other step whole."""
        steps = self.panel.timeline
        if steps.current is None:
            return
        step, call, (run, event, _) = steps.current, steps.call, steps.of(steps.current)
        if isinstance(step, Event) and step.kind is EventKind.TURN:
            steps.folded ^= {step.turn}
            steps.take(self.found)
            return
        if call and child_of(run, call, self.found.runs):
            self._unfolded ^= {call.id}
            self.redraw()
            if call.id in self._unfolded:
                return
        title, exact = f"{event.kind}, line {event.line}", timeline.whole_texts(run, [event])[0]
        self.app.push_screen(Reader(title, steps.detail_rows(step, is_whole=True), exact))

    def on_input_changed(self) -> None:
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        run = self.found.run
        if action in ("resume", "delete"):
            return run is not None and run.source == STORE
        if action == "cancel":
            return self.loop.is_trying
        if action in ("source", "find_cause", "try_edits", "fork", "request_diff", "keep_turn"):
            # With no run they say why they do nothing. A broken workspace keeps `e` for its file.
            return action != "source" or not self.state.built.broken
        if action == "verdict":
            return bool(self.verdict.items)
        needs_no_run = ("runs", "everywhere", "usage", "back", "details", "export")
        return run is not None or action in needs_no_run

    def action_next_view(self, index: int | None = None) -> None:
        self._hold_run()
        index = VIEWS.index(self.panel.view) + 1 if index is None else index
        self.panel.set_view(VIEWS[index % len(VIEWS)])
        self.take_focus()
        self.redraw()
        self.refresh_bindings()

    def action_turn(self, by: int) -> None:
        self._hold_run()
        self.panel.go_to(self.panel.turn + by)

    def action_verdict(self) -> None:
        self._focus(self.panel.current if self.verdict.has_focus else self.verdict)

    def action_runs(self) -> None:
        self._focus(self.panel.current if self.runs.has_focus else self.runs)

    def action_source(self) -> None:
        self._hold_run()
        self.loop.edit_line()

    def action_find_cause(self) -> None:
        marked = self.panel.timeline.call
        if self.found.run:
            self.action_next_view(VIEWS.index("Prompt"))
        self.loop.find_cause(marked)

    def action_try_edits(self) -> None:
        if self.found.run:
            self.action_next_view(VIEWS.index("Prompt"))
        self.loop.try_edits()

    def action_keep_turn(self) -> None:
        self.loop.keep_turn()

    def action_request_diff(self) -> None:
        self.loop.show_request_diff()

    def action_cancel(self) -> None:
        self.loop.cancel()

    def action_fork(self) -> None:
        self._hold_run()
        self.loop.fork()

    def on_loop_controller_forked(self, event: LoopController.Forked) -> None:
        self._forked = event
        self._show_the_fork()

    def _show_the_fork(self) -> None:
        """Open the run that a fork has just made, as soon as it is listed."""
        if self._forked and self.show_run(self._forked.made):
            self._forked = None
            self.panel.set_view("Timeline")

    def action_problem(self) -> None:
        self._hold_run()
        if self.panel.timeline.next_problem():
            self.panel.follow_timeline()
            self.take_focus()
        elif self.found.matches is not None:
            self.notify("No step that matches the search is a problem. Esc clears the search.")
        else:
            self.notify("No failed call, error or cache break is recorded. D lists the findings.")

    def action_search(self) -> None:
        self._fit_list(False)
        self.panel.start_search()

    def action_back(self) -> None:
        if not self.panel.search.display:
            self.loop.close_trial()
        self.panel.clear_search()
        self.take_focus()

    def action_mark(self) -> None:
        if self.found.run:
            turn = None if self.runs.has_focus else self.panel.turn
            self.panel.set_mark(None if self.panel.mark else Mark(self.found.run, turn))

    def action_details(self) -> None:
        self.app.push_screen(
            Reader("the run", details.detail_rows(self.found, self.state.location))
        )

    def action_usage(self) -> None:
        self.app.push_screen(
            Reader("usage across these runs", details.usage_rows(self.found.usage))
        )

    def action_problems(self) -> None:
        self.panel.timeline.only_problems = not self.panel.timeline.only_problems
        self.panel.take(self.found, [])

    def action_fold(self) -> None:
        if self.runs.has_focus and self.runs.current:
            self.runs.unfolded ^= {self.runs.current.run.id}
            self.runs.take(self.found, self._everywhere)
        else:
            self.panel.fold_all()

    def action_everywhere(self) -> None:
        self._everywhere = not self._everywhere
        self.redraw()

    @work(exclusive=True, group="html", exit_on_error=False)
    async def action_html(self) -> None:
        from shelfscope.html.page import write_run_page

        if report := self.found.report:
            file = os.path.abspath(f"run-{snake_case(report.run.id)[:8]}.html")
            self.notify("Writing the page…", timeout=1)
            notice = await asyncio.to_thread(write_run_page, file, report, self._host_env())
            self.notify(f"Wrote {file}. {notice}", timeout=10)

    @work(exclusive=True, group="export", exit_on_error=False)
    async def action_export(self) -> None:
        from shelfscope.analysis.export import export_run

        if run := self.found.run:
            file = os.path.abspath(f"run-{snake_case(run.id)[:8]}.jsonl")
            exported = await asyncio.to_thread(export_run, run, file, self._host_env().folder)
            self.notify(exported.notice(file), timeout=10)
        else:
            self.notify("No run is open, so there is nothing to export.")

    def action_send(self) -> None:
        steps, snapshot = self.panel.timeline, self.state.snapshot
        if steps.current and steps.call and snapshot:
            asked = steps.of(steps.current).run.details([steps.call])[0].args
            name, args = as_today(snapshot.view, steps.call, asked)
            self.post_message(PutInConsole(as_line(name, args) if name else str(args)))

    def action_resume(self) -> None:
        if self.found.run:
            self.post_message(Resume(UUID(self.found.run.id)))

    @work(exit_on_error=False)
    async def action_delete(self) -> None:
        if run := self.found.run:
            body = [
                styled.line(
                    "Its claims go with it, so its calls could run again under the same id."
                )
            ]
            question = Choice.yes_or_no(f"Delete the run {run.id[:8]}?", body, "Delete it")
            if await self.app.push_screen_wait(question) == 0:
                await asyncio.to_thread(self.controllers.servers.store.delete, run.id)
                self.redraw()

    def exact_text(self, snapshot: Snapshot) -> str:
        if self.panel.view == "Prompt":
            return "".join(p.text for each in self.panel.prompt.prompt.sections for p in each.parts)
        if self.panel.view == "Changes":
            return self.panel.page.plain
        return pretty(self.found.replay.to_json()) if self.found.replay else ""
