"""The search for the line behind a call: running it, and drawing how it closes in."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.demo_model import support_model
from shelfscope.app.panes.runs.loop.edit_rows import INTERVAL_NOTE, cost_text
from shelfscope.app.panes.runs.loop.trial_panel import PanelContent
from shelfscope.app.panes.runs.loop.turn_trial import TIMEOUT_SECONDS, TurnSender, TurnTrial
from shelfscope.app.panes.runs.prompt_view import CAUSE, SUSPECT, LineKey, line_key
from shelfscope.base.text import count
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.proxy.addons.script import Script
from shelfscope.proxy.flow import Flow
from shelfscope.trials.causes.experiment import Experiment
from shelfscope.trials.causes.wording import Shown, activity_of, conclusion_of, place_of, rates_of
from shelfscope.trials.samples import Judge
from shelfscope.trials.sender import Sender
from shelfscope.trials.variants.measuring import open_session

_SCRIPTED_SECONDS = 0.06


class _UnhurriedScript(Script):
    """The demo's model. It takes a moment to answer, so that the search can be watched."""

    async def request(self, flow: Flow) -> None:
        await asyncio.sleep(_SCRIPTED_SECONDS)
        await super().request(flow)


@dataclass
class CauseTrial(TurnTrial):
    """A search for what makes the model call one tool at a turn."""

    tool: str = ""
    # None until the request's lines have been traced.
    experiment: Experiment | None = None

    async def send(
        self, sending: TurnSender, host_env: HostEnvironment, on_change: Callable[[], None]
    ) -> None:
        """Call this from a worker. Raises an AxError if nothing can be sent."""
        recorded = await asyncio.to_thread(sending.recorded, self)
        judge, series = Judge(never=[self.tool]), None if self.is_scripted else 0
        experiment = await asyncio.to_thread(
            Experiment, self.run, self.turn, recorded, judge, host_env, series
        )
        how = f"That is the likely number to find one cause of {self.tool}, by removing lines."
        await sending.get_consent(self, recorded, experiment.likely_requests, how)
        self.experiment = experiment
        answerer = _UnhurriedScript(support_model) if self.is_scripted else None
        with sending.writer() as writer:
            planned = experiment.likely_requests
            sender = Sender(self.budget, writer, TIMEOUT_SECONDS, planned, lambda notice: None)
            async with contextlib.aclosing(open_session(sender, answerer)) as session:
                await experiment.run(session, on_change)
        self.error = experiment.stopped

    def marks(self) -> dict[LineKey, str]:
        """The word beside each line of the prompt that is a cause, or may still be one."""
        if self.experiment is None:
            return {}
        progress = self.experiment.progress
        lines = self.experiment.lines(progress.causes or progress.narrowed)
        word = CAUSE if progress.causes else SUSPECT
        return {line_key(x.source, x.line, x.text): word for each in lines for x in each.places}

    def content(self, shown: Shown) -> PanelContent:
        """What the panel under the prompt shows now."""
        words = [f"Why {self.tool}?"]
        if self.experiment:
            words.append(count(self.experiment.requests, "request"))
        words.append(
            "scripted model, not a real one" if self.is_scripted else cost_text(self.budget)
        )
        keys = "ctrl+t cancels" if self.is_running else "Esc closes"
        if self.experiment and self.experiment.progress.causes:
            keys = "e edits the line · T tries the edit · Esc closes"
        elif self.experiment and self.error:
            keys = "W goes on from here · Esc closes"
        title = styled.line(" · ".join(words)).plain
        return PanelContent(title, keys, below=list(self._rows(shown)))

    def _rows(self, shown: Shown) -> Iterator[Text]:
        experiment = self.experiment
        if experiment and self.is_running:
            yield styled.line(activity_of(experiment, shown))
        elif experiment:
            causes = experiment.lines(experiment.progress.causes)
            places = ", ".join(place_of(cause, shown) for cause in causes)
            yield styled.line(conclusion_of(experiment, shown), (f" {places}", "bold"))
        elif self.is_running:
            yield styled.muted("Reading the prompt's lines…")
        for label, rate in rates_of(experiment) if experiment else ():
            yield styled.line(styled.muted(f"{label:<20}"), f"{self.tool} {rate}")
        if self.error:
            yield styled.error_line(self.error)
        elif experiment and not self.is_running:
            if experiment.progress.causes and not experiment.requests:
                yield styled.muted("Nothing was sent: an earlier search had these samples.")
            yield styled.muted(INTERVAL_NOTE)
