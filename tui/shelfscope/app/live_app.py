"""The app's state, the background work that keeps it current, and what happens when work fails."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from textual import work
from textual.app import App
from textual.message import Message
from textual.reactive import var
from textual.timer import Timer
from textual.widget import Widget
from textual.worker import Worker, WorkerState, get_current_worker

from shelfscope.analysis.checks.report import Report, check
from shelfscope.app.first_reading import FirstReading
from shelfscope.app.state import State
from shelfscope.core.errors import AxError
from shelfscope.core.jsontext import Record
from shelfscope.core.log import log
from shelfscope.core.search.model_files import Progress
from shelfscope.core.text import clip, visible
from shelfscope.live.workspace import BuildResult
from shelfscope.mcp.connections import Connections
from shelfscope.mcp.server import ConnectionCallbacks
from shelfscope.mcp.server_state import ServerState
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import Options, Snapshot

if TYPE_CHECKING:
    from shelfscope.calls.store import Store

# The group of workers that run for as long as the app does. One that fails is started again.
LASTING = "lasting"
# Checks wait this long after a rebuild, so that the screen is drawn first.
_SETTLE_SECONDS = 0.15


def report_failure(event: Worker.StateChanged) -> None:
    """The one handler for failed work. Every `@work` has `exit_on_error=False`, and ends here."""
    worker, error = event.worker, event.worker.error
    if event.state is not WorkerState.ERROR:
        return
    log.error("%s failed", worker.name, exc_info=error)
    message = str(error)
    if not isinstance(error, AxError):
        doing = worker.name.strip("_").replace("_", " ")
        message = f"shelfscope failed to {doing}: {error!r}. `--log FILE` records the details."
    worker.node.app.notify(message, severity="error")
    if worker.group == LASTING:
        worker.node.set_timer(1, getattr(worker.node, worker.name))


async def on_a_thread(loop: Callable[[], None], stop: Callable[[], None]) -> None:
    """A thread cannot be cancelled, so `stop` ends its `loop` when the worker is."""
    try:
        await asyncio.to_thread(loop)
    except asyncio.CancelledError:
        stop()
        raise


@dataclass
class Rebuilt(Message):
    """The workspace has been built again."""

    built: BuildResult


@dataclass
class Checked(Message):
    """The costlier checks of a Snapshot are done."""

    snapshot: Snapshot
    provider: str | None
    report: Report


class _Superseded(Exception):
    """A newer Snapshot is waiting to be checked."""


class LiveApp(App[AxError | None]):
    """Returns an error if an option given at the start cannot be met."""

    state = var(State(), init=False)

    def __init__(self, reading: FirstReading) -> None:
        super().__init__()
        self.reading, self.workspace = reading, reading.workspace
        self.set_reactive(LiveApp.state, reading.state)
        self.connections = Connections(
            ConnectionCallbacks(self._servers_changed, self.notify, self.ask_the_user),
            follows_saves=True,
        )
        self._connect_at_start = reading.start.connect
        self._settling: Timer | None = None
        self.is_laid_out = False
        self.is_drawn = threading.Event()

    @cached_property
    def store(self) -> "Store":
        from shelfscope.calls.store import Store

        return Store()

    def notify(self, message: str, **options: Any) -> None:
        options["markup"] = False
        super().notify(visible(clip(message, 600)), **options)

    def on_worker_state_changed(self, event: Worker.StateChanged) -> None:
        report_failure(event)

    async def on_unmount(self) -> None:
        Progress.is_abandoned = bool(Progress.total)
        await self.connections.aclose()
        if "store" in vars(self):
            self.store.close()

    def set_options(self, options: Options) -> None:
        self.state = replace(self.state, options=options)
        self.workspace.set_options(options)
        self.refresh_bindings()

    def set_provider(self, provider: str | None) -> None:
        self.state = replace(self.state, provider=provider, checked=None)
        self._check_soon()

    @work(group=LASTING, exit_on_error=False)
    async def rebuild(self) -> None:
        def loop() -> None:
            for built in self.workspace.rebuilds():
                self.post_message(Rebuilt(built))
                # Starting to watch would take the interpreter from the first drawing.
                self.is_drawn.wait(_SETTLE_SECONDS)

        await on_a_thread(loop, self.workspace.close)

    def on_rebuilt(self, event: Rebuilt) -> None:
        snapshot, options = event.built.snapshot, self.state.options
        if event.built.cannot_open:
            self.exit(event.built.cannot_open)
            return
        if snapshot and options.mode not in snapshot.plan.modes:
            options = snapshot.options
        self.state = replace(self.state, built=event.built, options=options)
        if snapshot:
            self._check_soon()
            self._follow_servers(snapshot.plan.servers)

    def _check_soon(self) -> None:
        self.workers.cancel_group(self, "checks")
        if self._settling:
            self._settling.stop()
        self._settling = self.set_timer(_SETTLE_SECONDS, self._run_the_checks)

    @work(thread=True, group="checks", exit_on_error=False)
    def _run_the_checks(self) -> None:
        snapshot, provider, worker = self.state.snapshot, self.state.provider, get_current_worker()

        def give_way() -> None:
            self.workspace.idle.wait()
            if worker.is_cancelled:
                raise _Superseded

        if snapshot:
            with contextlib.suppress(_Superseded):
                self.post_message(Checked(snapshot, provider, check(snapshot, provider, give_way)))

    def on_checked(self, event: Checked) -> None:
        if event.snapshot is self.state.snapshot and event.provider == self.state.provider:
            self.state = self.state.with_report(event.snapshot, event.report)

    def _follow_servers(self, declared: Mapping[str, ServerSpec]) -> None:
        for label, server in self.connections.servers.items():
            # A server whose row has changed is another program, which the user has not seen.
            if not server.spec.is_same_server(declared.get(label)):
                self.disconnect(label)
        if self._connect_at_start:
            self._connect_at_start = False
            for spec in declared.values():
                self.connect(spec)

    async def ask_the_user(self, label: str, message: str, schema: Record) -> Record | None:
        """A server's request for input. The class that has the screens answers it."""
        raise NotImplementedError

    def _servers_changed(self) -> None:
        self.workspace.set_live(self.connections.live())
        self.state = replace(self.state)

    @work(exit_on_error=False)
    async def connect(self, spec: ServerSpec) -> None:
        await self.connections.connect(spec)
        server = self.connections.servers.get(spec.label)
        if server is None:
            return
        for finding in server.live.findings:
            self.notify(f"{finding.message}. {finding.fix}", severity="warning")
        if server.state is ServerState.CONNECTED:
            self.notify(f"{spec.label} is connected, and its tools are in the Catalog.")

    @work(exit_on_error=False)
    async def disconnect(self, label: str) -> None:
        await self.connections.disconnect(label)


class StateView(Widget):
    """A widget that shows the app's state, and is told of each new one."""

    @property
    def live_app(self) -> LiveApp:
        return cast(LiveApp, self.app)

    @property
    def state(self) -> State:
        return self.live_app.state

    def on_mount(self) -> None:
        self.watch(self.app, "state", self.state_changed)

    def state_changed(self) -> None:
        self.refresh()

    def on_worker_state_changed(self, event: Worker.StateChanged) -> None:
        report_failure(event)
