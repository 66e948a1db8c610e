"""The Console pane: calls tried against the claim, and messages tried on a model."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple
from uuid import UUID, uuid4

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.dom import DOMNode
from textual.widgets import Static
from textual.worker import Worker

from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.controllers import Controllers
from shelfscope.app.panes.console.call_stages import stages
from shelfscope.app.panes.console.claim_list import ClaimList
from shelfscope.app.panes.console.introduction import introduction
from shelfscope.app.panes.pane import Pane
from shelfscope.app.rows import Row
from shelfscope.app.screens.choice import Choice
from shelfscope.app.widgets.call_input import CallInput
from shelfscope.app.widgets.page import Page
from shelfscope.base.errors import AxError, invalid
from shelfscope.base.jsontext import pretty
from shelfscope.base.text import clip, count, visible
from shelfscope.calls.attempt import Attempt
from shelfscope.calls.dispatcher import PipelineDispatcher
from shelfscope.calls.pipeline import Pipeline, cancelled
from shelfscope.calls.store import Claim
from shelfscope.calls.stored_runs import RunsInStore
from shelfscope.calls.syntax import as_line, is_message, json_error_location, skeleton
from shelfscope.prompts.prices import Prices
from shelfscope.runs.model import when
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfscope.app.controllers.trials import TrialRunner, Tried

_MOST_SHOWN = 30


class Sent(NamedTuple):
    """A line as it was typed, and what came of it."""

    line: str
    attempt: Attempt
    unchecked: bool = False


class ConsolePane(Pane):
    """The calls of one run, its claims so far, and the input."""

    BINDINGS = [
        bind("ctrl+t", "cancel", "Cancel the call that is running", "cancel"),
        bind("ctrl+y", "try_again", "Try the last message again", "try again", priority=True),
        bind("ctrl+r", "replay", "Retry the marked call under the same call number", "retry"),
        bind("ctrl+g", "again", "Send the marked call again, as a new call", "send as new"),
        bind("ctrl+f", "force", "Send the call even if its arguments do not fit", priority=True),
        bind("ctrl+n", "new_run", "Start a new run", "new run"),
        bind("ctrl+o", "choose_run", "Resume a stored run", "resume"),
        Binding("escape", "leave", "back"),
    ]

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name, controllers)
        servers = controllers.servers
        self.pipeline = Pipeline(
            servers.store, servers.connections, "console", confirm=self._confirm
        )
        self.run = uuid4()
        self.history: list[Sent] = []
        self.top, self.prompt = Static(classes="top"), CallInput()
        self.page, self.claims = Page(), ClaimList("claims")
        self._first = 0
        self._marked = 0
        self._draft = ""
        self._is_agreed = False
        self._drawn_for: str | None = None
        self._calling: Worker[None] | None = None
        # Each message that was tried, after the number of calls that came before it.
        self.tried: list[tuple[int, Tried]] = []
        self._trials: TrialRunner | None = None

    @classmethod
    def key_owners(cls) -> Mapping[type[DOMNode], str]:
        return {cls: "", CallInput: ""}

    def compose(self) -> ComposeResult:
        yield from (self.top, self.page, self.claims, self.prompt)

    def on_mount(self) -> None:
        self.page.steer_from(self.prompt)
        self._show([], 0)

    def take_focus(self) -> None:
        self.screen.set_focus(self.prompt)

    def why_not(self, action: str, parameters: tuple[object, ...]) -> str:
        if action == "cancel" and not self._calling:
            return "Nothing is running, so there is nothing to cancel."
        if action == "try_again" and not self.tried:
            return "No message has been tried yet. Type one, and press Enter."
        if action in ("replay", "again") and not self.history:
            return "No call has been sent yet. Type one, and press Enter."
        return ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "leave":
            return self.prompt.has_focus
        return not self.why_not(action, parameters)

    def action_leave(self) -> None:
        self.page.focus()

    def draw(self, snapshot: Snapshot) -> None:
        if self._drawn_for != self.state.host:
            self._drawn_for = self.state.host
            self.prompt.offer("")
            self._show_log()
        self.prompt.tools = snapshot.view
        names = self.prompt.candidates()
        progress = "; ".join(
            s.progress for s in self.controllers.servers.connections.servers.values() if s.progress
        )
        hint = f"Tab: {'  '.join(names[:8])}" if names else progress and f"progress: {progress}"
        self.prompt.border_title = styled.line(
            clip(hint, max(self.size.width - 8, 8)) or "call or message"
        )

    def on_text_area_changed(self) -> None:
        self.redraw()

    def follow(self, entry: Entry) -> None:
        if entry.admitted and not self.state.host:
            tool = self.state.snapshot and self.state.snapshot.view.tool(entry.label)
            self.prompt.offer(skeleton(tool) if tool else as_line("read", {"path": entry.name}))

    def exact_text(self, snapshot: Snapshot) -> str:
        return "".join(
            pretty(sent.attempt.to_json()) + "\n" for sent in self.history[self._first :]
        )

    def _show_log(self) -> None:
        start = max(self._first, len(self.history) - _MOST_SHOWN)
        rows: list[Row | Text | None] = []
        for n in range(start, len(self.history) + 1):
            for tried in (tried for at, tried in self.tried[-_MOST_SHOWN:] if at == n):
                from shelfscope.app.panes.console.trial_rows import trial_rows

                rows += trial_rows(tried)
            rows += stages(self.history[n].attempt, n) if n < len(self.history) else ()
        is_demo = self.controllers.hosts.start.demo
        self.page.show(rows[:-1] or introduction(self.state.host, bool(is_demo)))
        self._mark(len(self.history))
        self.call_after_refresh(self._reveal_the_latest)

    def _reveal_the_latest(self) -> None:
        """Scroll to the end, but keep the start of a refusal in view: it says what is wrong."""
        calls = self.history[self._first :]
        is_message_last = bool(self.tried) and self.tried[-1][0] == len(self.history)
        if calls and calls[-1].attempt.error and not is_message_last:
            self.page.choose(None)
            self.page.choose(len(self.history) - 1, below=self.page.size.height)
        elif calls or is_message_last:
            self.page.scroll_end(animate=False)

    def _show(self, claims: list[Claim], following: int) -> None:
        """The run and its claims are shown once it has a call."""
        self.top.display = following > 0
        self.claims.show_claims(claims)
        self._show_log()
        self.top.update(styled.muted(f"run {self.run} · next call number {following}"))

    async def _refresh(self) -> None:
        store = self.controllers.servers.store
        try:
            self._show(
                *await asyncio.to_thread(
                    lambda: (store.claims(self.run), store.next_position(self.run))
                )
            )
        except AxError:
            self._show([], 0)

    def _mark(self, at: int) -> None:
        """One past the last call stands for the line that is being typed."""
        self._marked = min(max(at, 0), len(self.history))
        self.page.choose(min(self._marked, len(self.history) - 1))

    def on_page_clicked(self, event: Page.Clicked) -> None:
        if isinstance(event.key, int):
            self._mark(event.key)

    def on_call_input_recall(self, event: CallInput.Recall) -> None:
        if self._marked == len(self.history):
            self._draft = self.prompt.text
        self._mark(self._marked + event.step)
        self.prompt.put([*(sent.line for sent in self.history), self._draft][self._marked])

    def on_call_input_sent(self) -> None:
        self._send_what_is_typed(unchecked=False)

    def action_force(self) -> None:
        self._send_what_is_typed(unchecked=True)

    def _send_what_is_typed(self, unchecked: bool) -> None:
        if (line := self.prompt.text).strip() and self.send(line, None, unchecked):
            self.prompt.clear()
        elif not line.strip():
            self.notify("Type a call or a message first.", severity="warning")

    def _current(self) -> Sent | None:
        if not self.history:
            return None
        return self.history[min(self._marked, len(self.history) - 1)]

    def action_replay(self) -> None:
        if sent := self._current():
            if sent.attempt.run == self.run:
                self.send(sent.line, sent.attempt.seq, sent.unchecked)
            else:
                self.notify("That call belongs to another run. ctrl+g sends it as a new call.")

    def action_again(self) -> None:
        if sent := self._current():
            self.send(sent.line, None, sent.unchecked)

    def _is_busy(self) -> bool:
        if self._calling:
            self.notify("A call is still running. ctrl+t cancels it.", severity="warning")
        return self._calling is not None

    def send(
        self, line: str, seq: int | None = None, unchecked: bool = False, *, is_agreed: bool = False
    ) -> bool:
        """Start a call or a trial, unless one is running. `is_agreed` skips "Really run?"."""
        if self._is_busy() or not self.state.snapshot:
            return False
        self._is_agreed = is_agreed
        if seq is None and is_message(line, self.state.snapshot.view):
            self._calling = self._try_the_message(self.state.snapshot, line.strip())
        else:
            self._calling = self._make_the_call(self.state.snapshot, line, seq, unchecked)
        return True

    def action_try_again(self) -> None:
        if self.tried:
            self.send(self.tried[-1][1].message, None, False)

    @work(exit_on_error=False)
    async def _try_the_message(self, snapshot: Snapshot, message: str) -> None:
        # These need aiohttp, which a console that only sends calls never loads.
        from shelfscope.app.controllers.trials import TrialRunner, Tried
        from shelfscope.trials.cap.budget import Budget

        self._trials = self._trials or TrialRunner(self.app, self.controllers.hosts.start)
        host = self.state.host
        same = [t for _, t in self.tried if (t.message, t.host) == (message, host)]
        before = next((t.trial for t in reversed(same) if t.trial.decided), None)
        probe = next((p for p in snapshot.plan.probes if p.ask.lower() == message.lower()), None)
        tried = Tried(message, Budget(Prices(snapshot.plan.prices)), before, host=host, probe=probe)
        self.tried.append((len(self.history), tried))
        self._show_log()
        self.refresh_bindings()
        try:
            await self._trials.run(tried, self.state, self._show_log)
        except asyncio.CancelledError:
            tried.trial.stopped = invalid("go on", "you cancelled it", "")
        finally:
            tried.is_running, self._calling = False, None
        self._show_log()
        self.refresh_bindings()

    @work(exit_on_error=False)
    async def _make_the_call(
        self, snapshot: Snapshot, line: str, seq: int | None, unchecked: bool
    ) -> None:
        at = len(self.history)

        def log(attempt: Attempt) -> None:
            self.history[at:] = [Sent(line, attempt, unchecked)]
            self._show_log()
            self.refresh_bindings()

        try:
            dispatcher = PipelineDispatcher(snapshot, self.pipeline, self.run)
            attempt = await dispatcher.attempt(line, seq, log, unchecked)
            log(attempt)
            self._point_at_bad_json(line, attempt)
        except asyncio.CancelledError:
            if self.history[at:]:
                log(cancelled(self.history[at].attempt))
        finally:
            self._calling = None
        await self._refresh()
        self.refresh_bindings()

    def _point_at_bad_json(self, line: str, attempt: Attempt) -> None:
        """Put a line with invalid JSON back into the input, with the cursor at the error."""
        if attempt.error is None or attempt.resolved or self.prompt.text:
            return
        if location := json_error_location(line):
            self.prompt.text = line
            self.prompt.move_cursor(location)

    def action_cancel(self) -> None:
        if self._calling:
            self._calling.cancel()

    async def _confirm(self, attempt: Attempt) -> bool:
        if self._is_agreed:
            return True
        call = attempt.call
        body: list[Row | Text] = [
            styled.line("It is not marked read-only, so it may change something."),
            styled.json_block(call.args),
        ]
        question = Choice.yes_or_no(f"Really run {call.name}?", body, "Run it")
        return await self.app.push_screen_wait(question) == 0

    def action_new_run(self) -> None:
        self.resume(uuid4())

    @work(exit_on_error=False)
    async def action_choose_run(self) -> None:
        runs = await asyncio.to_thread(RunsInStore(self.controllers.servers.store).runs)
        runs.sort(key=lambda run: -run.started)
        if not runs:
            self.notify("No run is stored yet. Sending a call starts one.")
            return
        options = [
            f"{run.id[:8]}  {when(run.started)}  {count(len(run.calls), 'call'):<9} {run.about}"
            for run in runs
        ]
        at = await self.app.push_screen_wait(Choice("Resume a stored run", options))
        if at is not None:
            self.resume(UUID(runs[at].id))

    @work(exit_on_error=False)
    async def resume(self, run: UUID) -> None:
        if self._is_busy():
            return
        attempts = await asyncio.to_thread(self.controllers.servers.store.attempts, run)
        self.run, self._first = run, len(self.history)
        for attempt in attempts:
            name, args = attempt.asked.name, attempt.asked.args
            self.history.append(Sent(as_line(name, args) if name else visible(str(args)), attempt))
        await self._refresh()
