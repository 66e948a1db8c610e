"""Rebuilding and checking the workspace, and changing the options that it is built with."""

import contextlib
from dataclasses import dataclass

from textual import work
from textual.message import Message
from textual.timer import Timer
from textual.worker import get_current_worker

from shelfscope.analysis.checks.slow_checks import CheckResults, check
from shelfscope.app.controllers.base import Controller
from shelfscope.app.screens.choice import Choice
from shelfscope.app.workers import RESTARTED, run_in_thread
from shelfscope.live.workspace import BuildResult
from shelfscope.prompts.provider_rules import PROVIDERS
from shelfscope.sources.snapshot import Options, Snapshot

# Checks start this long after a rebuild, so that the screen is drawn first.
_CHECK_DELAY_SECONDS = 0.15


@dataclass
class Rebuilt(Message, bubble=False):
    """The workspace has been rebuilt."""

    built: BuildResult


@dataclass
class Checked(Message, bubble=False):
    """The slower checks of a Snapshot have finished."""

    snapshot: Snapshot
    provider: str | None
    checks: CheckResults


class _Cancelled(Exception):
    """A newer Snapshot is waiting to be checked."""


class WorkspaceController(Controller):
    """Puts each rebuild, and then the results of its checks, into the state."""

    _check_timer: Timer | None = None

    def on_mount(self) -> None:
        self._read_the_files()

    @work(group=RESTARTED, exit_on_error=False)
    async def _read_the_files(self) -> None:
        def loop() -> None:
            for built in self.live.rebuilds():
                self.post_message(Rebuilt(built))

        await run_in_thread(loop, self.live.close)

    def on_rebuilt(self, event: Rebuilt) -> None:
        snapshot, options = event.built.snapshot, self.state.options
        if event.built.cannot_open:
            self.app.exit(event.built.cannot_open)
            return
        if snapshot and options.mode not in snapshot.plan.modes:
            options = snapshot.options
        self.update_state(built=event.built, options=options)

    def after_rebuild(self) -> None:
        self._schedule_checks()

    def _schedule_checks(self) -> None:
        self.workers.cancel_group(self, "checks")
        if self._check_timer:
            self._check_timer.stop()
        self._check_timer = self.set_timer(_CHECK_DELAY_SECONDS, self._run_the_checks)

    @work(thread=True, group="checks", exit_on_error=False)
    def _run_the_checks(self) -> None:
        snapshot, provider, worker = self.state.snapshot, self.state.provider, get_current_worker()

        def wait_for_rebuild() -> None:
            self.live.idle.wait()
            if worker.is_cancelled:
                raise _Cancelled

        if snapshot:
            with contextlib.suppress(_Cancelled):
                checks = check(snapshot, provider, wait_for_rebuild)
                self.post_message(Checked(snapshot, provider, checks))

    def on_checked(self, event: Checked) -> None:
        if event.snapshot is self.state.snapshot and event.provider == self.state.provider:
            self.state = self.state.with_checks(event.snapshot, event.checks)

    def set_options(self, options: Options) -> None:
        self.update_state(options=options)
        self.live.set_options(options)

    def switch_mode(self, index: int | None) -> None:
        """Switch to the mode at `index`, or with None to the next one."""
        snapshot, options = self.state.snapshot, self.state.options
        if snapshot:
            names = list(snapshot.plan.modes)
            if index is None:
                index = names.index(options.mode) + 1
            self.set_options(options._replace(mode=names[index % len(names)]))

    def step_ceiling(self, direction: int) -> None:
        """1 raises the ceiling, -1 lowers it, and 0 restores the configured one."""
        snapshot, options = self.state.snapshot, self.state.options
        if snapshot is None:
            return
        settings = snapshot.plan.settings
        current = options.ceiling or settings.ceiling
        # Steps grow with the ceiling. Lowering visits the same values as raising did.
        step = max(128, 1 << max((current + min(direction, 0)).bit_length() - 4, 0))
        ceiling: int | None = max(current + direction * step, settings.least_ceiling)
        if direction < 0 and ceiling == current:
            self.notify(f"The size limit cannot go below {current:,} bytes.", severity="warning")
        if direction == 0 or ceiling == settings.ceiling:
            # Drop the override, so that later edits to the configured ceiling take effect.
            ceiling = None
        self.set_options(options._replace(ceiling=ceiling))

    def next_provider(self) -> None:
        cycle = (*PROVIDERS, None)
        provider = cycle[(cycle.index(self.state.provider) + 1) % len(cycle)]
        self.update_state(provider=provider, checked=None)
        self._schedule_checks()

    def choose_building(self) -> None:
        assert self.state.snapshot
        plan = self.state.snapshot.plan

        def chosen(index: int | None) -> None:
            if index is not None:
                self.live.set_building(plan.buildings[index])

        current = plan.buildings.index(plan.building)
        self.app.push_screen(Choice("Which building?", plan.buildings, selected=current), chosen)
