"""The Runs pane: stored and recorded runs, held against today's Catalog."""

import asyncio
from dataclasses import dataclass
from uuid import UUID

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.widgets import Static

from shelfscope.analysis.replay import Replay, Verdict, as_today, matching
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.live_app import LASTING, on_a_thread
from shelfscope.app.messages import Resume, Try
from shelfscope.app.panes import run_rows
from shelfscope.app.panes.pane import Pane
from shelfscope.app.screens.choice import Choice
from shelfscope.app.widgets.inputs import LineInput
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import Picker
from shelfscope.calls.syntax import as_line
from shelfscope.core.jsontext import pretty
from shelfscope.core.text import count
from shelfscope.live.runs import Followed, Follower
from shelfscope.runs.model import STORE, Run
from shelfscope.sources.snapshot import Entry, Snapshot


class RunsPane(Pane):
    """The runs, the calls of the marked one, and details."""

    BINDINGS = [
        bind("s", "send", "Put the marked call into the console", "to console"),
        bind("f", "filter", "Filter the calls by words, or by tool:NAME", "filter calls"),
        bind("x", "failures", "Show only the calls that failed or have no answer", "failures"),
        bind("u", "usage", "Show which entries the runs used, and which only cost bytes", "usage"),
        bind("r", "resume", "Resume the stored run in the console", "resume"),
        bind("delete,X", "delete", "Delete the stored run", "delete"),
        Binding("escape", "back", "back"),
    ]

    @dataclass
    class Read(Message):
        """The follower has something new."""

        found: Followed

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.top, self.detail = Static(classes="top"), Page()
        self.runs = Picker[Run](run_rows.run_line, lambda run: run.identity, "run-list")
        self.calls = Picker[Verdict](run_rows.call_line, lambda v: (v.call.seq, v.call.id), "calls")
        self.filter = LineInput(placeholder="words, or tool:NAME", compact=True)
        self.found = Followed()
        self._follower = Follower(
            self.live_app.store, self.state.paths, lambda found: self.post_message(self.Read(found))
        )
        self._only_failures = self._shows_usage = False

    def compose(self) -> ComposeResult:
        self.filter.display = False
        yield from (self.top, self.runs, self.filter, self.calls, self.detail)

    def on_mount(self) -> None:
        self._follow_the_runs()

    @work(group=LASTING, exit_on_error=False)
    async def _follow_the_runs(self) -> None:
        await on_a_thread(self._follower.work, self._follower.close)

    def on_show(self) -> None:
        self._follower.in_view = True
        self.redraw()

    def on_hide(self) -> None:
        self._follower.in_view = False

    def draw(self, snapshot: Snapshot) -> None:
        self._follower.want(snapshot, self.runs.current)

    @property
    def replay(self) -> Replay | None:
        replay, run = self.found.replay, self.runs.current
        return replay if replay and run and replay.run.identity == run.identity else None

    def on_runs_pane_read(self, event: Read) -> None:
        was, self.found = self.found, event.found
        self.top.update(run_rows.status(self.found))
        if self.found.runs is not was.runs:
            self.runs.show(self.found.runs)
            self.redraw()
        if self.found.runs is not was.runs or self.found.replay is not was.replay:
            self._show_calls()

    def _show_calls(self) -> None:
        verdicts = self.replay.calls if self.replay else []
        kept = matching(verdicts, self.filter.value, self._only_failures)
        # The cursor on the last call stays on the last call as a run grows.
        follows = len(self.calls.items) > 1 and self.calls.current is self.calls.items[-1]
        self.calls.show(kept)
        if follows and kept:
            self.calls.find(lambda verdict: verdict is kept[-1])
        some = f"{len(kept):,} of " if len(kept) < len(verdicts) else ""
        only = ", failures only" if self._only_failures else ""
        self.calls.border_title = f"{some}{count(len(verdicts), 'call')}{only}: then, and today"
        self._show_detail()
        self.refresh_bindings()

    def _show_detail(self) -> None:
        replay, verdict = self.replay, self.calls.current
        self.set_class(self._shows_usage, "usage")
        if self._shows_usage:
            title, rows = "usage across these runs", run_rows.usage_rows(self.found.uses)
        elif replay and verdict and (self.calls.has_focus or self.filter.has_focus):
            title, rows = f"call #{verdict.call.seq}", run_rows.call_rows(replay.run, verdict)
        else:
            title, rows = (
                "the run against today's Catalog",
                run_rows.run_rows(self.found, replay, self.state.place),
            )
        self.detail.border_title = title
        self.detail.show(rows)

    def on_descendant_focus(self) -> None:
        if not self.detail.has_focus:
            self._show_detail()

    def on_picker_moved(self, event: Picker.Moved) -> None:
        if event.picker is self.runs:
            self.redraw()
            self._show_calls()
        else:
            self._show_detail()
        self.detail.scroll_home(animate=False)

    def on_picker_picked(self, event: Picker.Picked) -> None:
        (self.calls if event.picker is self.runs else self.detail).focus()

    def on_input_changed(self) -> None:
        self._show_calls()

    def on_input_submitted(self) -> None:
        self.calls.focus()

    def follow(self, entry: Entry) -> None:
        self.calls.find(lambda v: entry.name in (v.tool, (v.call.reaches or "").partition("/")[0]))
        self._show_detail()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        stored = self.runs.current is not None and self.runs.current.source == STORE
        can_leave = self.filter.display or self._shows_usage or not self.runs.has_focus
        return {
            "resume": stored,
            "delete": stored,
            "send": self.calls.current is not None,
            "back": can_leave,
        }.get(action, True)

    def action_filter(self) -> None:
        self.filter.display = True
        self.screen.set_focus(self.filter)

    def action_back(self) -> None:
        self.filter.value, self.filter.display, self._shows_usage = "", False, False
        self._show_detail()
        self.runs.focus()

    def action_failures(self) -> None:
        self._only_failures = not self._only_failures
        self._show_calls()

    def action_usage(self) -> None:
        self._shows_usage = not self._shows_usage
        self._show_detail()
        (self.detail if self._shows_usage else self.runs).focus()

    def action_send(self) -> None:
        replay, verdict, snapshot = self.replay, self.calls.current, self.state.snapshot
        if replay and verdict and snapshot:
            name, args = as_today(
                snapshot.view, verdict.call, replay.run.details([verdict.call])[0].args
            )
            self.post_message(Try(as_line(name, args) if name else str(args)))

    def action_resume(self) -> None:
        if run := self.runs.current:
            self.post_message(Resume(UUID(run.id)))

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
            await asyncio.to_thread(self.live_app.store.delete, run.id)
            self.redraw()

    def exact_text(self, snapshot: Snapshot) -> str:
        return pretty(self.replay.to_json()) if self.replay else ""
