"""What every experiment on a recorded turn has in the app: a budget, consent and a way to send."""

import os
from dataclasses import dataclass
from typing import Any

from textual.app import App

from shelfscope.app import styled
from shelfscope.app.screens.choice import Choice
from shelfscope.app.start import Start
from shelfscope.base.errors import AxError, invalid
from shelfscope.runs.model import Answerer, Run
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.trials import again, scripted
from shelfscope.trials.cap.budget import Budget
from shelfscope.trials.sender import spending_notice
from shelfscope.trials.variants.variant import Variant, recorded_variant, scripted_variant

TIMEOUT_SECONDS = 120


@dataclass
class TurnTrial:
    """One press of a key that sends a turn to a model, as it happens."""

    run: Run
    turn: int
    budget: Budget
    is_scripted: bool
    # Why nothing was sent, or why it ended early.
    error: AxError | None = None
    # The latest word from the sender, such as that it waits to retry.
    notice: str = ""
    is_running: bool = True

    def is_of(self, run: Run, turn: int) -> bool:
        return self.run.identity == run.identity and self.turn == turn


class TurnSender:
    """It asks once for each kind of trial, turn and destination, as their costs differ."""

    def __init__(self, app: App[Any], start: Start) -> None:
        self._app = app
        self._start = start
        self._agreed: set[object] = set()

    def recorded(self, trial: TurnTrial) -> Variant:
        """The turn as it was recorded. Raises an AxError if it cannot be sent."""
        if trial.is_scripted:
            return scripted_variant(trial.run, trial.turn, scripted.MODEL)
        host_env = self._start.host_env.afresh()
        host_env = host_env._replace(variables=os.environ, model=self._start.model)
        recorded = recorded_variant(trial.run, trial.turn, host_env)
        again.start_from_the_record(trial.budget, trial.run, trial.turn, recorded.unchanged)
        return recorded

    async def get_consent(
        self, trial: TurnTrial, variant: Variant, requests: int, how: str
    ) -> None:
        """Call this from a worker. Raises an AxError if the user declines."""
        flow, _ = variant.resend().flow()
        destination = type(trial), trial.run.identity, trial.turn, flow.upstream, variant.model
        if trial.is_scripted or destination in self._agreed:
            return
        notice = spending_notice(
            flow.upstream, flow.request.prompt, requests, trial.budget, is_one_turn=True
        )
        body = [
            styled.line(notice),
            styled.line(f"{how} No tool runs. --model chooses another model."),
        ]
        question = Choice.yes_or_no(f"Send turn {trial.turn} to a real model?", body, "Send it")
        if await self._app.push_screen_wait(question) != 0:
            raise invalid("try the turn", "you declined", "Nothing was sent.")
        self._agreed.add(destination)

    def writer(self) -> RecordingWriter:
        """The demo's samples are kept nowhere, because no model gave them."""
        out = os.devnull if self._start.demo else None
        folder = self._start.host_env.folder
        return RecordingWriter(folder, "shelfscope", Answerer.TRIAL, out, is_redacted=False)
