"""What the keys of the loop do, and following the saves of a prompt's source files."""

import asyncio
import os
import shlex
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from textual import work
from textual.message import Message
from textual.worker import Worker

from shelfscope.analysis.edits.edited_turn import EditedTurn, edited_turn
from shelfscope.app.editor import edit
from shelfscope.app.panes.runs.loop.saves import SavedFiles
from shelfscope.app.panes.runs.loop.trial_panel import TrialPanel
from shelfscope.app.panes.runs.turn_panel import TurnPanel
from shelfscope.app.screens.reader import Reader
from shelfscope.app.start import Start
from shelfscope.app.widgets.state_view import StateView
from shelfscope.app.workers import RESTARTED
from shelfscope.base.errors import AxError, invalid
from shelfscope.prompts.prices import Prices
from shelfscope.runs.model import Call, Run
from shelfscope.runs.summary import Summary

if TYPE_CHECKING:
    from shelfscope.app.panes.runs.loop.cause_trial import CauseTrial
    from shelfscope.app.panes.runs.loop.edit_trial import EditTrial
    from shelfscope.app.panes.runs.loop.turn_trial import TurnSender
    from shelfscope.trials.cap.budget import Budget

_POLL_SECONDS = 0.1
# A poll is followed by a pause this many times as long, which bounds its share of a core.
_PAUSE_FACTOR = 100
_NO_EDITS = "No edit to this turn's source files was found. In the Prompt view, e edits a line."


class LoopController(StateView):
    """A hidden widget. It acts on the turn that `turns` has selected, and fills `trial_panel`.

    The modules that send requests are imported on first use, because they need aiohttp.
    """

    @dataclass
    class Forked(Message):
        """A fork of this run has ended. It was `started` at this Unix time."""

        run: Run
        started: float

        def made(self, other: Summary) -> bool:
            """Whether this fork made the `other` run."""
            return other.parent == self.run.id and other.started >= self.started

    def __init__(self, turns: TurnPanel, start: Start) -> None:
        super().__init__()
        self.display = False
        self.trial_panel = TrialPanel()
        self.trial: EditTrial | None = None
        self._turns = turns
        self._start = start
        # The latest search for a cause. Its marks stay while the user edits and tries the line.
        self.search: CauseTrial | None = None
        self._trying: Worker[None] | None = None

    def on_mount(self) -> None:
        self._follow_saves()

    @property
    def is_trying(self) -> bool:
        return any(each and each.is_running for each in (self.trial, self.search))

    @cached_property
    def _sending(self) -> "TurnSender":
        from shelfscope.app.panes.runs.loop.turn_trial import TurnSender

        return TurnSender(self.app, self._start)

    def _new_budget(self) -> "Budget":
        from shelfscope.trials.cap.budget import Budget

        snapshot = self.state.snapshot
        return Budget(Prices(snapshot.plan.prices) if snapshot else Prices())

    async def _edited(self, run: Run, turn: int, with_git: bool = True) -> EditedTurn:
        return await asyncio.to_thread(edited_turn, run, turn, self._start.host_env, with_git)

    # Editing.

    def edit_line(self) -> None:
        """Open the editor at the line under the cursor, where that line is today."""
        if source := self._turns.prompt.source:
            edit(self.app, *source)
            self._turns.after_edit()
        else:
            self.notify("No file holds this line. Move to one with a file in its margin.")

    @work(group=RESTARTED, exit_on_error=False)
    async def _follow_saves(self) -> None:
        """While a prompt is in view, have it read again whenever one of its sources is saved."""
        saved = SavedFiles()
        seen = None
        files: set[str] = set()
        pause = _POLL_SECONDS
        while True:
            await asyncio.sleep(pause)
            turns, run = self._turns, self._turns.found.run
            prompt = turns.prompt.prompt
            if not (run and run.turns and turns.view == "Prompt" and turns.region):
                continue
            if prompt is not seen:
                seen = prompt
                files = prompt.files | await self._count_edits(run, turns.turn)
            started = time.thread_time()
            if saved.any_saved(files, prompt.read_at_ns):
                turns.after_edit()
            pause = max(_POLL_SECONDS, (time.thread_time() - started) * _PAUSE_FACTOR)

    async def _count_edits(self, run: Run, turn: int) -> set[str]:
        """Say beside the tabs how many edits the turn has, and give its source files."""
        try:
            # Only a key may start git. Looking at a run starts no program.
            edited = await self._edited(run, turn, with_git=False)
        except AxError:
            # The keys say why, when they are pressed.
            return set()
        if not edited.is_remembered:
            return set(edited.files)
        self._turns.set_edits(run, turn, edited.edits)
        trial = self.trial
        if trial and trial.edited and trial.is_of(run, turn):
            trial.is_outdated = (edited.body, edited.edits) != (
                trial.edited.body,
                trial.edited.edits,
            )
            self.show_trial()
            self.refresh_bindings()
        return set(edited.files)

    @work(exclusive=True, group="request-diff", exit_on_error=False)
    async def show_request_diff(self, run: Run) -> None:
        """Open a page with what today's edits change in the selected turn's request."""
        from shelfscope.app.panes.runs.loop.edit_rows import request_diff_rows

        if not run.turns:
            # The key stays active here, or else the app's own `d` would leave the pane.
            self.notify("This record holds calls but no prompt, so no edit can change it.")
            return
        turn = self._turns.turn
        edited = await self._edited(run, turn)
        if not edited.edits:
            self.notify(f"{_NO_EDITS} {edited.caveats}")
            return
        rows = request_diff_rows(edited, self._turns.prompt.prompt.shown)
        self.app.push_screen(Reader(f"your edits to turn {turn}", rows))

    # Trying.

    def try_edits(self, run: Run) -> None:
        """Try the selected turn as it was recorded, and with today's edits."""
        from shelfscope.app.panes.runs.loop.edit_trial import EditTrial

        if self.is_trying:
            self.notify("A trial is still running. ctrl+t cancels it.", severity="warning")
        else:
            self.trial = EditTrial(
                run, self._turns.turn, self._new_budget(), bool(self._start.demo)
            )
            self._trying = self._work_on(self.trial, partial(self._try_the_turn, self.trial))

    async def _try_the_turn(self, trial: "EditTrial") -> None:
        trial.edited = await self._edited(trial.run, trial.turn)
        if not trial.edited.edits:
            self.trial = None
            self.notify(f"{_NO_EDITS} Nothing was sent. {trial.edited.caveats}")
        elif not any(each.applied for each in trial.edited.edits):
            raise invalid("try the turn", "no edit could be applied", "Nothing was sent.")
        else:
            self.show_trial()
            await trial.send(self._sending, self.show_trial)

    def find_cause(self, run: Run, marked: Call | None) -> None:
        """Search for the line behind the `marked` call, or else behind the turn's first."""
        from shelfscope.app.panes.runs.loop.cause_trial import CauseTrial

        if self.is_trying:
            self.notify("A trial is still running. ctrl+t cancels it.", severity="warning")
            return
        turn = self._turns.turn
        calls = [call for call in run.calls if call.turn == turn]
        call = marked if marked in calls else calls[0]
        search = CauseTrial(run, turn, self._new_budget(), bool(self._start.demo))
        search.tool = call.reaches or call.name
        self.trial, self.search = None, search
        self.show_trial()
        send = partial(search.send, self._sending, self._start.host_env, self.show_trial)
        self._trying = self._work_on(search, send)

    @work(exit_on_error=False)
    async def _work_on(
        self, trial: "EditTrial | CauseTrial", send: Callable[[], Awaitable[None]]
    ) -> None:
        self.refresh_bindings()
        try:
            await send()
        except AxError as error:
            trial.error = error
        except asyncio.CancelledError:
            trial.error = invalid("go on", "you cancelled it", "")
        finally:
            trial.is_running = False
            if self.is_attached:
                self.show_trial()
                self.refresh_bindings()

    def cancel(self) -> None:
        if self._trying:
            self._trying.cancel()

    def close_trial(self) -> None:
        """Take the panel away. One that is still spending stays."""
        if not self.trial_panel.display:
            return
        if self.is_trying:
            self.notify("The trial is still running. ctrl+t cancels it.")
        else:
            self.trial = self.search = None
            self.show_trial()

    def show_trial(self) -> None:
        """The panel is under the prompt of the turn that was tried, and nowhere else."""
        run, turn, panel = self._turns.found.run, self._turns.turn, self.trial_panel
        is_in_view = run is not None and self._turns.view == "Prompt"
        trial = self.trial if run and self.trial and self.trial.is_of(run, turn) else None
        search = self.search if run and self.search and self.search.is_of(run, turn) else None
        was_shown = panel.display
        panel.display = is_in_view and bool(trial or search)
        if panel.parent and panel.display != was_shown:
            panel.parent.set_class(panel.display, "with-trial")
        prompt = self._turns.prompt
        prompt.mark(search.marks() if search else {})
        if trial and panel.display:
            from shelfscope.app.panes.runs.loop.edit_rows import trial_content

            panel.present(trial_content(trial, prompt.prompt.shown))
        elif search and panel.display:
            panel.present(search.content(prompt.prompt.shown))

    def why_no_probe(self, run: Run) -> str:
        """Why the selected turn cannot be saved as a probe now. Empty if it can."""
        if not (self.trial and self.trial.is_of(run, self._turns.turn)):
            return "P keeps a fix that was tried. Edit this turn's prompt, and press T first."
        from shelfscope.app.panes.runs.loop.keeping import why_not_kept

        why = why_not_kept(self.trial)
        return f"{why} Nothing was saved." if why else ""

    @work(exclusive=True, group="keep", exit_on_error=False)
    async def keep_turn(self) -> None:
        """Save the turn that was just tried in the project, with a probe that holds the fix."""
        from shelfscope.app.panes.runs.loop.keeping import keep_turn, kept_rows

        if self.trial:
            kept = await asyncio.to_thread(keep_turn, self.trial, self._start.host_env)
            rows = kept_rows(kept)
            self.app.push_screen(Reader("the fix, kept as a probe", rows, kept.block))

    # Forking.

    @work(exclusive=True, group="fork", exit_on_error=False)
    async def fork(self, run: Run) -> None:
        """Run the agent again, live from the selected turn, or else copy the command to type."""
        from shelfscope.app.panes.runs.loop.forking import (
            Fork,
            fork_question,
            name_for_record,
            run_fork,
        )

        if self.is_trying:
            self.notify("A trial is still running. ctrl+t cancels it.", severity="warning")
            return
        turn = self._turns.turn
        memory = await asyncio.to_thread(run.sources_at, run.turns[turn])
        command = memory.whole_command if memory else None
        demo_runs = os.path.join(self._start.paths[0], "runs") if self._start.demo else None
        name = name_for_record(run, self._turns.found.runs)
        fork = Fork(run, turn, name, run.workspace or "", command or (), demo_runs)
        if why := fork.why_not_to_run():
            to_type = shlex.join(["shelfscope", *fork._replace(command=["COMMAND"]).arguments()])
            self.app.copy_to_clipboard(to_type)
            self.notify(f"{why} Put yours in place of COMMAND. Copied: {to_type}", timeout=15)
        elif await self.app.push_screen_wait(fork_question(fork)) == 0:
            started = time.time()
            try:
                status = run_fork(self.app, fork)
            except OSError as error:
                raise invalid("fork the run", str(error), "Nothing was started.") from None
            self.post_message(self.Forked(run, started))
            if status:
                self.notify(f"The fork ended with exit status {status}.", severity="warning")
