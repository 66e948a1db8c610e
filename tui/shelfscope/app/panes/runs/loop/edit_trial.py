"""Tries a recorded turn as it was and with the user's edits, once they have agreed to the cost."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from textual.app import App

from shelfscope.analysis.edits.edited_turn import EditedTurn
from shelfscope.app import styled
from shelfscope.app.demo_model import support_model
from shelfscope.app.screens.choice import Choice
from shelfscope.app.start import Start
from shelfscope.base.errors import AxError, invalid
from shelfscope.proxy.addons.script import Script
from shelfscope.runs.model import Answerer, Run
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.trials import again, scripted
from shelfscope.trials.budget import Budget
from shelfscope.trials.samples import SAMPLES, Trial
from shelfscope.trials.sender import Sender, spending_notice
from shelfscope.trials.variants.comparison import compare
from shelfscope.trials.variants.variant import Variant, recorded_variant, scripted_variant

_TIMEOUT_SECONDS = 120
# The turn is sampled as it was recorded, and as often again with the edits.
REQUESTS = 2 * SAMPLES


@dataclass
class EditTrial:
    """One press of the key that tries a turn, as it happens."""

    run: Run
    turn: int
    budget: Budget
    is_scripted: bool
    # None until the edits have been worked out.
    edited: EditedTurn | None = None
    before: Trial = field(default_factory=lambda: Trial(""))
    after: Trial = field(default_factory=lambda: Trial(""))
    # Why nothing was sent, or why it ended early.
    error: AxError | None = None
    # The latest word from the sender, such as that it waits to retry.
    notice: str = ""
    # The tools that were left out, because the provider itself would run them.
    removed_tools: list[str] = field(default_factory=list)
    is_running: bool = True
    # Whether the user has edited more since these samples were taken.
    is_outdated: bool = False

    def is_of(self, run: Run, turn: int) -> bool:
        return self.run.identity == run.identity and self.turn == turn

    @property
    def has_samples(self) -> bool:
        return bool(self.before.samples or self.after.samples)


class EditTrialRunner:
    """It asks once for each turn and destination, since another turn may cost much more."""

    def __init__(self, app: App[Any], start: Start) -> None:
        self._app = app
        self._start = start
        self._agreed: set[object] = set()

    async def run(self, trial: EditTrial, on_change: Callable[[], None]) -> None:
        """Call this from a worker. Raises an AxError if nothing can be sent."""
        assert trial.edited
        recorded = await asyncio.to_thread(self._recorded, trial)
        changed = recorded.with_body(trial.edited.body)
        if not trial.is_scripted:
            await self._get_consent(trial, changed)

        def say(text: str) -> None:
            trial.notice = text
            on_change()

        answerer = Script(support_model) if trial.is_scripted else None
        with self._writer() as writer:
            sender = Sender(trial.budget, writer, _TIMEOUT_SECONDS, REQUESTS, say)
            await compare(
                recorded,
                changed,
                trial.before,
                trial.after,
                sender,
                SAMPLES,
                answerer=answerer,
                on_change=on_change,
            )
        trial.error = trial.after.stopped or trial.before.stopped

    def _recorded(self, trial: EditTrial) -> Variant:
        if trial.is_scripted:
            return scripted_variant(trial.run, trial.turn, scripted.MODEL)
        host_env = self._start.host_env.afresh()
        host_env = host_env._replace(variables=os.environ, model=self._start.model)
        recorded = recorded_variant(trial.run, trial.turn, host_env)
        again.start_from_the_record(trial.budget, trial.run, trial.turn, recorded.unchanged)
        return recorded

    async def _get_consent(self, trial: EditTrial, changed: Variant) -> None:
        flow, trial.removed_tools = changed.resend().flow()
        destination = trial.run.identity, trial.turn, flow.upstream, changed.model
        if destination in self._agreed:
            return
        body = [
            styled.line(
                spending_notice(flow.upstream, flow.request.prompt, REQUESTS, trial.budget)
            ),
            styled.line(
                f"{SAMPLES} go as recorded, and {SAMPLES} with your edits. No tool runs. "
                "--model chooses another model."
            ),
        ]
        question = Choice.yes_or_no(f"Send turn {trial.turn} to a real model?", body, "Send it")
        if await self._app.push_screen_wait(question) != 0:
            raise invalid("try the turn", "you declined", "Nothing was sent.")
        self._agreed.add(destination)

    def _writer(self) -> RecordingWriter:
        """The demo's samples are kept nowhere, because no model gave them."""
        out = os.devnull if self._start.demo else None
        folder = self._start.host_env.folder
        return RecordingWriter(folder, "shelfscope", Answerer.TRIAL, out, is_redacted=False)
