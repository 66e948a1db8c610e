"""The second level of the Runs pane: one run's verdict, its chart and three views of a turn."""

import asyncio
import os
from dataclasses import dataclass
from uuid import UUID

from textual import work
from textual.app import ComposeResult
from textual.message import Message
from textual.widgets import Static

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.replay import as_today
from shelfscope.app import styled
from shelfscope.app.bindings import refusal
from shelfscope.app.controllers import Controllers
from shelfscope.app.messages import PutInConsole, Resume
from shelfscope.app.panes.runs import details, overview, related
from shelfscope.app.panes.runs.context_chart import ContextChart
from shelfscope.app.panes.runs.idle_keys import why_not_in_run
from shelfscope.app.panes.runs.keys import RUN_KEYS
from shelfscope.app.panes.runs.loop.controller import LoopController
from shelfscope.app.panes.runs.turn_panel import VIEWS, TurnPanel
from shelfscope.app.panes.runs.turn_views import Mark
from shelfscope.app.panes.runs.verdict_list import VerdictList
from shelfscope.app.screens.choice import Choice
from shelfscope.app.screens.reader import Reader
from shelfscope.app.widgets.picker import Picker
from shelfscope.app.widgets.state_view import StateView
from shelfscope.base.text import snake_case
from shelfscope.calls.syntax import as_line
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.live.runs import RunsState
from shelfscope.runs.library import child_of
from shelfscope.runs.model import Event, EventKind
from shelfscope.runs.summary import Summary


class RunView(StateView):
    """One run at full width. It shows whichever run the pane gives it."""

    BINDINGS = [*RUN_KEYS]
    KEYS_WORK = "in an open run"

    class Changed(Message):
        """Its search or its unfolded sub-agents have changed, so it needs other data."""

    class Closed(Message):
        """The user wants the table of runs."""

    class Left(Message):
        """The user wants to go back one step, to wherever this run was opened from."""

    @dataclass
    class RelativeChosen(Message):
        """The user wants a fork or a sub-agent of this run, or its parent."""

        identity: tuple[str, str]

    def __init__(self, controllers: Controllers) -> None:
        super().__init__(id="run")
        self.found = RunsState()
        # The ids of the calls whose sub-agents are expanded.
        self.unfolded: frozenset[str] = frozenset()
        self.title_line = Static()
        self.spend_line = Static(id="spend")
        self.verdict = VerdictList()
        self.chart = ContextChart()
        self.panel = TurnPanel(self._host_env)
        self.loop = LoopController(self.panel, controllers.hosts.start)
        self._controllers = controllers
        self._shown: Summary | None = None
        self._relatives: list[related.Relative] = []
        self._working_actions: list[str] = []

    def compose(self) -> ComposeResult:
        self.verdict.display = self.spend_line.display = self.chart.display = False
        yield from (self.title_line, self.spend_line, self.verdict, self.chart)
        yield from (self.panel, self.loop.trial_panel, self.loop)

    def _host_env(self) -> HostEnvironment:
        return self._controllers.hosts.host_env

    def take_focus(self) -> None:
        self.screen.set_focus(self.panel.current)

    def take(self, found: RunsState, shown: Summary | None) -> None:
        """Show what is known of the run. Its summary, `shown`, is known before it is read."""
        was, self.found = self.found, found
        self._shown = shown
        if found.families is not was.families or found.run is not was.run:
            self._relatives = related.relatives_of(found)
        self._show_title()
        self.verdict.take(found.report)
        self.panel.take(found)
        self.on_turn_panel_moved()

    def start_afresh(self, view: str) -> None:
        """Forget the search and the filter of the run before, which would hide this one's steps."""
        self.panel.clear_search()
        self.panel.timeline.only_problems = False
        self.panel.prompt.only_own = False
        self.unfolded = frozenset()
        self.panel.set_view(view)

    def on_resize(self) -> None:
        self.verdict.fit_the_screen()
        self._show_title()

    def _show_title(self) -> None:
        width = max(self.title_line.size.width, 20)
        relatives = related.relatives_text(self._relatives)
        title = overview.title_line(self.found, self._shown, relatives, width)
        self.title_line.update(title, layout=False)
        spend = self.found.report.spend if self.found.report else ()
        self.spend_line.display = bool(spend)
        self.spend_line.update(overview.spend_line(spend, width), layout=False)

    def on_turn_panel_moved(self) -> None:
        self.set_class(self.panel.view != "Timeline", "reading")
        self.chart.show(self.found.report, self.panel.turn)
        self.loop.show_trial()
        self._update_footer()

    def _update_footer(self) -> None:
        """Draw the footer again, but only if other keys work now."""
        working = [key.action for key in RUN_KEYS if key.show and not refusal(self, key)]
        if working != self._working_actions:
            self._working_actions = working
            self.refresh_bindings()

    def on_context_chart_clicked(self, event: ContextChart.Clicked) -> None:
        self.panel.go_to(event.turn)

    def on_picker_moved(self, event: Picker.Moved) -> None:
        if event.picker is self.verdict and (row := self.verdict.current):
            self.panel.go_to(row.line.turn, row.line.call)

    def on_picker_picked(self, event: Picker.Picked) -> None:
        if event.picker is self.panel.timeline:
            self._open_step()
        elif event.picker is self.verdict and (row := self.verdict.current):
            line = row.line
            self.panel.set_view(
                {"cache-break": "Changes", "prompt": "Prompt"}.get(line.kind, "Timeline")
            )
            self.panel.go_to(line.turn, line.call)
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
            self.unfolded ^= {call.id}
            self.post_message(self.Changed())
            if call.id in self.unfolded:
                return
        title = f"{event.kind}, from line {event.line} of the run's file"
        exact = timeline.whole_texts(run, [event])[0]
        self.app.push_screen(Reader(title, steps.detail_rows(step, is_whole=True), exact))

    def on_input_changed(self) -> None:
        self.post_message(self.Changed())

    def why_not(self, action: str, parameters: tuple[object, ...]) -> str:
        run = self.found.run
        if not self.display:
            return "That key works in an open run. Press Enter on a run in the table."
        if run is None:
            return "" if action == "back" else "The run is still being read. Try again in a moment."
        if action == "source" and self.state.built.broken:
            # The app's own `e` then opens the file that is broken.
            return "The workspace's settings are broken. Mend them first."
        if reason := why_not_in_run(action, run, self.panel):
            return reason
        if action == "related" and not self._relatives:
            return "This run has no fork, sub-agent or parent to open."
        if action == "verdict" and not self.verdict.items:
            return "This run has no verdict: it records no cost, and nothing that went wrong."
        return self.loop.why_no_probe(run) if action == "keep_turn" else ""

    def action_next_view(self, index: int | None = None) -> None:
        index = VIEWS.index(self.panel.view) + 1 if index is None else index
        self.panel.set_view(VIEWS[index % len(VIEWS)])
        self.take_focus()
        self.post_message(self.Changed())

    def action_turn(self, by: int) -> None:
        self.panel.go_to(self.panel.turn + by)

    def action_verdict(self) -> None:
        self.screen.set_focus(self.panel.current if self.verdict.has_focus else self.verdict)

    def action_source(self) -> None:
        self.loop.edit_line()

    def action_find_cause(self) -> None:
        if run := self.found.run:
            marked = self.panel.timeline.call
            # The cause may be a line of the host's.
            self.panel.prompt.only_own = False
            self.panel.prompt.redraw()
            self.action_next_view(VIEWS.index("Prompt"))
            self.loop.find_cause(run, marked)

    def action_try_edits(self) -> None:
        if run := self.found.run:
            self.action_next_view(VIEWS.index("Prompt"))
            self.loop.try_edits(run)

    def action_keep_turn(self) -> None:
        self.loop.keep_turn()

    def action_request_diff(self) -> None:
        if run := self.found.run:
            self.loop.show_request_diff(run)

    def action_fork(self) -> None:
        if run := self.found.run:
            self.loop.fork(run)

    def action_problem(self) -> None:
        if self.panel.timeline.next_problem():
            self.panel.follow_timeline()
            self.take_focus()
        elif self.found.matches is not None:
            self.notify("No step that matches the search is a problem. Esc clears the search.")
        else:
            self.notify("No failed call, error or cache break is recorded. D lists the findings.")

    def action_search(self) -> None:
        self.panel.start_search()

    def action_back(self) -> None:
        """Esc leaves one thing: the verdict, the search, the trial's panel, and last the run."""
        if self.verdict.has_focus:
            self.take_focus()
        elif self.panel.search.display:
            self.panel.clear_search()
            self.take_focus()
        elif self.loop.trial_panel.display:
            self.loop.close_trial()
            self.take_focus()
        else:
            self.post_message(self.Left())

    @work(exit_on_error=False)
    async def action_related(self) -> None:
        """Ask which related run to open. That of the call under the cursor is offered first."""
        run, call = self.found.run, self.panel.timeline.call
        runs = [relative.run for relative in self._relatives]
        child = child_of(run, call, runs) if run and call else None
        selected = runs.index(child) if child else 0
        question = related.relative_question(self._relatives, self.found, selected)
        chosen = await self.app.push_screen_wait(question)
        if chosen is not None:
            self.post_message(self.RelativeChosen(runs[chosen].identity))

    def action_mark(self) -> None:
        if self.found.run:
            self.panel.set_mark(None if self.panel.mark else Mark(self.found.run, self.panel.turn))

    def action_details(self) -> None:
        self.app.push_screen(
            Reader("the run", details.detail_rows(self.found, self.state.location))
        )

    def action_problems(self) -> None:
        self.panel.timeline.only_problems = not self.panel.timeline.only_problems
        self.panel.set_view("Timeline")
        self.panel.take(self.found)

    def action_own_files(self) -> None:
        prompt = self.panel.prompt
        prompt.only_own = self.panel.view != "Prompt" or not prompt.only_own
        prompt.redraw()
        self.action_next_view(VIEWS.index("Prompt"))

    def action_fold(self) -> None:
        self.panel.fold_all()

    @work(exclusive=True, group="html", exit_on_error=False)
    async def action_html(self) -> None:
        from shelfscope.html.page import write_run_page

        if report := self.found.report:
            file = os.path.abspath(f"run-{snake_case(report.run.id)[:8]}.html")
            self.notify("Writing the page…", timeout=1)
            notice = await asyncio.to_thread(write_run_page, file, report, self._host_env())
            self.notify(notice, timeout=10)

    @work(exclusive=True, group="export", exit_on_error=False)
    async def action_export(self) -> None:
        from shelfscope.analysis.export import export_run

        if run := self.found.run:
            file = os.path.abspath(f"run-{snake_case(run.id)[:8]}.jsonl")
            exported = await asyncio.to_thread(export_run, run, file, self._host_env().folder)
            self.notify(exported.notice(file), timeout=10)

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
                    "Its record of what has run goes with it, so its calls could run again."
                )
            ]
            question = Choice.yes_or_no(f"Delete the run {run.id[:8]}?", body, "Delete it")
            if await self.app.push_screen_wait(question) == 0:
                await asyncio.to_thread(self._controllers.servers.store.delete, run.id)
                self.post_message(self.Closed())

    def exact_text(self) -> str:
        """What `C` copies."""
        if self.panel.view == "Prompt":
            prompt = self.panel.prompt
            parts = (part for section in prompt.prompt.sections for part in section.parts)
            return "".join(part.text for part in parts if part.is_users_own or not prompt.only_own)
        if self.panel.view == "Changes":
            return self.panel.page.plain
        steps = self.panel.timeline
        if steps.current is None:
            return ""
        run, event, _ = steps.of(steps.current)
        return timeline.whole_texts(run, [event])[0] or timeline.step_text(run, event)
