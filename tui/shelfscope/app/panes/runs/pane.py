"""The Runs pane, which has two levels: the table of all runs, and the one run that is open."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.dom import DOMNode
from textual.message import Message
from textual.widgets import Static

from shelfscope.analysis.runs.locations import open_library
from shelfscope.app.controllers import Controllers
from shelfscope.app.panes.pane import Pane
from shelfscope.app.panes.runs import details, overview
from shelfscope.app.panes.runs.browser import RunBrowser
from shelfscope.app.panes.runs.keys import PANE_KEYS
from shelfscope.app.panes.runs.loop.controller import LoopController
from shelfscope.app.panes.runs.run_view import RunView
from shelfscope.app.panes.runs.turn_views import Mark
from shelfscope.app.screens.reader import Reader
from shelfscope.app.widgets.page import Page
from shelfscope.app.workers import RESTARTED, run_in_thread
from shelfscope.hosts import registry
from shelfscope.live.run_follower import RunFollower
from shelfscope.live.runs import RunSelection, RunsState
from shelfscope.runs.library import Scope, sub_agent_files
from shelfscope.runs.model import Event, EventKind, Run
from shelfscope.runs.summary import Summary
from shelfscope.sources.snapshot import Snapshot


class _Place(NamedTuple):
    """Where the user was in a run: a turn, perhaps one of its calls, and a view."""

    identity: tuple[str, str]
    turn: int
    call: int | None
    view: str


class RunsPane(Pane):
    """Enter on a row of the table opens its run, and Esc goes back to that row.

    From a fork or a sub-agent that was opened from its run, Esc first goes back to that run.
    Until the user has seen a table with rows, a run that is the only one opens by itself.
    """

    has_own_list = True
    BINDINGS = PANE_KEYS

    class Read(Message):
        """The follower has something new."""

    @classmethod
    def key_owners(cls) -> Mapping[type[DOMNode], str]:
        return {RunBrowser: "table", cls: "", RunView: "run"}

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name, controllers)
        variables = controllers.hosts.host_env.variables
        new_library = partial(open_library, controllers.servers.store, variables=variables)
        self.found = RunsState()
        self.browser = RunBrowser(new_library)
        self.run_view = RunView(controllers)
        self._no_runs = Page("no-runs")
        self._status = Static(classes="bottom")
        self._table_level = Vertical(self.browser, self._no_runs, self._status)
        self._follower = RunFollower(new_library(), lambda _: self.post_message(self.Read()))
        self._opened: tuple[str, str] | None = None
        # The places that the user left for a related run. The last is where Esc goes.
        self._trail: list[_Place] = []
        self._opens_only_run = True
        self._everywhere = False
        # Each of these waits for the follower: a turn and a call to go to, a mark, and a fork.
        self._going_to: tuple[int, int | None] | None = None
        self._marking: tuple[str, str] | None = None
        self._forked: LoopController.Forked | None = None

    def compose(self) -> ComposeResult:
        self.run_view.display = self._no_runs.display = self._no_runs.can_focus = False
        yield from (self._table_level, self.run_view)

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

    def take_focus(self) -> None:
        if self.run_view.display:
            self.run_view.take_focus()
        else:
            self.browser.take_focus()

    def exact_text(self, snapshot: Snapshot) -> str:
        if self.run_view.display:
            return self.run_view.exact_text()
        return self.browser.current.id if self.browser.current else ""

    # What the follower is asked for, and what it finds.

    def draw(self, snapshot: Snapshot) -> None:
        selection = RunSelection(
            snapshot,
            self._scope(snapshot.plan.listed_run_files),
            host=self.state.under_host,
            opened=self._opened,
            opens_only_run=self._opens_only_run,
            marked=self._marking,
            unfolded=self.run_view.unfolded,
            query=self.run_view.panel.step_query,
        )
        self._follower.want(selection)

    def _scope(self, run_files: Sequence[str]) -> Scope:
        """Where to look for runs. If every PATH is a file of runs, only those are read."""
        paths = self.state.paths
        folder = self.controllers.hosts.host_env.folder
        scope = Scope(folder, tuple(run_files), paths, everywhere=self._everywhere)
        if set(paths) <= set(run_files) and not self._everywhere:
            sub_agents = [file for path in paths for file in sub_agent_files(path)]
            return scope._replace(files=(*run_files, *sub_agents))
        return scope._replace(hosts=registry.names(), with_recordings=True, with_store=True)

    def on_runs_pane_read(self) -> None:
        was, self.found = self.found, self._follower.found
        found = self.found
        if was is found:
            return
        if not found.progress:
            if self._opened and self._opened not in found.titles:
                self.notify("The run that was open is no longer listed.")
                self._go_back()
            if found.rows and not found.run and self._opens_only_run:
                self._opens_only_run = False
                self.redraw()
        if found.marked and found.marked.identity == self._marking:
            self._marking = None
            self.run_view.panel.set_mark(Mark(found.marked, None))
        self._open_the_fork()
        self._show_level()

    def _open_run(self) -> Run | None:
        """The follower's run, unless the user has left it since."""
        run = self.found.run
        return run if run and (self._opens_only_run or run.identity == self._opened) else None

    def _show_level(self) -> None:
        run = self._open_run()
        is_open = bool(run or self._opened)
        has_changed = is_open != self.run_view.display
        self.run_view.display = is_open
        self._table_level.display = not is_open
        identity = run.identity if run else self._opened
        shown = next((each for each in self.found.runs if each.identity == identity), None)
        self.run_view.take(self.found if run else self.found.without_run(), shown)
        if run and self._going_to:
            self.run_view.panel.go_to(*self._going_to)
            self._going_to = None
        if not is_open:
            self._fill_table()
        if has_changed and self.display:
            self.take_focus()

    def _fill_table(self) -> None:
        found = self.found
        self.browser.take(found)
        is_empty = found.scope is not None and not (found.runs or found.progress)
        self._no_runs.display = is_empty
        if is_empty:
            self._no_runs.show(details.no_run_rows(found, self.state.location))
        status = overview.table_status(found, self.run_view.panel.mark)
        self._status.update(status, layout=False)
        self._status.display = bool(status)

    # Moving between the levels.

    def open_run(
        self, identity: tuple[str, str], turn: int | None = None, call: int | None = None
    ) -> None:
        """Show this run, at a turn and a call if they are given."""
        self._trail = []
        self._open(identity, None if turn is None else (turn, call))

    def _open(
        self, identity: tuple[str, str], going_to: tuple[int, int | None] | None, view: str = ""
    ) -> None:
        self._opened = identity
        self._opens_only_run = False
        self._going_to = going_to
        mark = self.run_view.panel.mark
        marked = mark.run.identity if mark else self._marking
        compares = going_to is None and marked not in (None, identity)
        self.run_view.start_afresh(view or ("Changes" if compares else "Timeline"))
        self._show_level()
        if self.display:
            self.take_focus()
        self.redraw()

    def _open_relative(self, identity: tuple[str, str]) -> None:
        """Open a run that is related to the open one, and remember the way back."""
        if self._trail and self._trail[-1].identity == identity:
            self._go_back()
            return
        panel = self.run_view.panel
        if run := self._open_run():
            step = panel.timeline.current
            call = int(step.at) if isinstance(step, Event) and step.kind is EventKind.CALL else None
            self._trail.append(_Place(run.identity, panel.turn, call, panel.view))
        self._open(identity, None)

    def _go_back(self) -> None:
        """Return to the last place that the user left and that is still listed, or to the table."""
        while self._trail:
            place = self._trail.pop()
            if place.identity in self.found.titles:
                self._open(place.identity, (place.turn, place.call), place.view)
                return
        self.show_table()

    def show_run(self, test: Callable[[Summary], bool]) -> bool:
        """Open the newest run that passes `test`, a row's own first. False if none is listed."""
        runs = [*(row.run for row in self.found.rows), *self.found.runs]
        run = next(filter(test, runs), None)
        if run and run.identity != self._opened:
            self.open_run(run.identity)
        return run is not None

    def show_table(self) -> None:
        """Go back to the table, with its cursor on the run that was open."""
        run = self._open_run()
        was_open = run.identity if run else self._opened
        if self._trail:
            was_open = self._trail[0].identity
        self._opened = self._going_to = None
        self._trail = []
        self._opens_only_run = False
        self._show_level()
        if was_open:
            self.browser.select(was_open)
        self.redraw()

    def on_run_browser_opened(self, event: RunBrowser.Opened) -> None:
        self.open_run(event.identity, event.turn, event.call)

    def on_run_browser_widened(self) -> None:
        self._everywhere = not self._everywhere
        self._opens_only_run = False
        self.redraw()

    def on_run_view_changed(self) -> None:
        self.redraw()

    def on_run_view_closed(self) -> None:
        self.show_table()

    def on_run_view_left(self) -> None:
        self._go_back()

    def on_run_view_relative_chosen(self, event: RunView.RelativeChosen) -> None:
        self._open_relative(event.identity)

    def on_loop_controller_forked(self, event: LoopController.Forked) -> None:
        self._forked = event
        self._open_the_fork()

    def _open_the_fork(self) -> None:
        """Open the run that a fork has just made, as soon as it is listed."""
        made = filter(self._forked.made, self.found.runs) if self._forked else iter(())
        if fork := next(made, None):
            self._forked = None
            self._open_relative(fork.identity)

    # Keys.

    def why_not(self, action: str, parameters: tuple[object, ...]) -> str:
        if action == "cancel" and not self.run_view.loop.is_trying:
            return "No trial is running, so there is nothing to cancel."
        if action in ("mark", "unread") and self.run_view.display:
            return "That key works in the table of runs. Esc goes back to it."
        if action == "mark" and not self.found.runs:
            return "There is no run to mark."
        if action == "unread" and not details.count_unread(self.found):
            return "Every file of runs was read. In an open run, D shows that run's details."
        return ""

    def action_cancel(self) -> None:
        self.run_view.loop.cancel()

    def action_mark(self) -> None:
        """Mark the run under the cursor, or clear its mark."""
        panel, run = self.run_view.panel, self.browser.current
        if run is None:
            self.notify("Only a run can be marked. Move to one first.")
        elif panel.mark and panel.mark.run.identity == run.identity:
            panel.set_mark(None)
            self._fill_table()
        else:
            self._marking = run.identity
            self.redraw()

    def action_unread(self) -> None:
        rows = details.unread_rows(self.found, self.state.location)
        self.app.push_screen(Reader("what could not be read", rows))

    def action_usage(self) -> None:
        self.app.push_screen(
            Reader("usage across these runs", details.usage_rows(self.found.usage))
        )
