"""Tries a message on a model, once the user has seen where it goes and what it may cost."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

from rich.text import Text
from textual.app import App

from shelfscope.app import styled
from shelfscope.app.screens.choice import Choice
from shelfscope.app.screens.consent import started_programs
from shelfscope.app.start import Start
from shelfscope.app.state import State
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.calls.attempt import Attempt
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.stand_in import stand_in
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.sources.plan import Probe
from shelfscope.sources.snapshot import Snapshot
from shelfscope.trials import scripted
from shelfscope.trials.cap.budget import Budget
from shelfscope.trials.catalog_trial import Watcher, first_request
from shelfscope.trials.endpoint import Endpoint, endpoint, split_model, usual_model
from shelfscope.trials.samples import SAMPLES, STEPS, Trial
from shelfscope.trials.sender import Sender, spending_notice
from shelfscope.trials.subject import HOST_NOTICE, OnCatalog, OnHost, Subject

_TIMEOUT = 120
_SCRIPTED = "a scripted model"


@dataclass
class Tried:
    """A trial as it happens. `text` and `steps` are those of its first sample."""

    message: str
    budget: Budget
    before: Trial | None
    trial: Trial = field(default_factory=lambda: Trial(""))
    notice: str = ""
    text: str = ""
    steps: list[Attempt] = field(default_factory=list)
    is_running: bool = True
    # The host that it is tried on, or None for the Catalog.
    host: str | None = None
    # The probe that asks this same message, which says what the right pick is.
    probe: Probe | None = None


class TrialRunner:
    """The user agrees once to each destination, and again if a host's hooks or servers change."""

    def __init__(self, app: App[Any], start: Start) -> None:
        self._app, self._start, self._agreed = app, start, set[object]()

    async def run(self, tried: Tried, state: State, on_change: Callable[[], None]) -> None:
        """Call this from a worker. A failure ends up in `tried.trial.stopped`."""

        def on_text(n: int, text: str) -> None:
            tried.text = tried.text if n else text
            on_change()

        def on_step(n: int, attempt: Attempt) -> None:
            tried.steps += [] if n else [attempt]
            on_change()

        def say(text: str) -> None:
            tried.notice = text if tried.trial.model != _SCRIPTED else tried.notice
            on_change()

        assert state.snapshot
        try:
            async with self._subject(state, state.snapshot, tried) as subject:
                with self._writer(state.snapshot) as writer:
                    sender = Sender(tried.budget, writer, _TIMEOUT, SAMPLES, say)
                    watcher = Watcher(on_text, on_step)
                    await subject.run(tried.trial, tried.message, (SAMPLES, STEPS), sender, watcher)
        except AxError as error:
            tried.trial.stopped = error

    def _writer(self, snapshot: Snapshot) -> RecordingWriter:
        """The demo keeps its trials in its scratch copy, so that it leaves nothing behind."""
        own = os.path.join(snapshot.plan.root, "runs", f"trial-{os.urandom(4).hex()}.jsonl")
        out, folder = own if self._start.demo else None, self._start.host_env.folder
        return RecordingWriter(folder, "shelfscope", Answerer.TRIAL, out, is_linked=False)

    @contextlib.asynccontextmanager
    async def _subject(
        self, state: State, snapshot: Snapshot, tried: Tried
    ) -> AsyncIterator[Subject]:
        model = self._start.model or usual_model(os.environ)
        subject: Subject | None = None
        if self._start.demo and state.host:
            recovery = "Press F3 until the Catalog is chosen, and try it on the scripted model."
            raise AxError(E_CONFIG, "try the message", "the demo sends none to a host", recovery)
        if self._start.demo:
            tried.notice = "In the demo, a script that matches words stands in for a model."
        elif host := state.whole_host:
            subject = OnHost(host)
            notice = (
                f"This starts {host.context.title} {SAMPLES} times with your own sign-in, which "
                f"spends its tokens. It stops at {tried.budget.cap_text(subject.model)}. "
                f"{HOST_NOTICE}"
            )
            await self._agree(
                (host.name, host.consent), [styled.line(notice), *started_programs(host)]
            )
        elif model:
            to = endpoint(*split_model(model), os.environ)
            request = first_request(snapshot, tried.message, to.model)
            notice = spending_notice(to.base_url, request, SAMPLES, tried.budget)
            await self._agree(
                model, [styled.line(notice, " No tool runs. --model chooses another.")]
            )
            subject = OnCatalog(snapshot, to)
        else:
            subject_text = "no key is set, so there is no model to send this message to"
            recovery = (
                "Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or press F3 for a host."
            )
            raise AxError(E_CONFIG, "try the message", subject_text, recovery)
        if subject:
            tried.trial.model = subject.model
            yield subject
            return
        tried.trial.model = _SCRIPTED
        with LoopbackServer() as server:
            async with server.serving(stand_in(scripted.ScriptedModel())):
                yield OnCatalog(snapshot, Endpoint("anthropic", scripted.MODEL, server.url, {}))

    async def _agree(self, destination: object, body: list[Text]) -> None:
        if destination not in self._agreed:
            question = Choice.yes_or_no("Send this message to a real model?", body, "Send it")
            if await self._app.push_screen_wait(question) != 0:
                raise AxError(E_CONFIG, "try the message", "you declined", "Nothing was sent.")
            self._agreed.add(destination)
