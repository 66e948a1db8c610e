"""Tries a recorded turn as it was and with the user's edits, once they have agreed to the cost."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from shelfscope.analysis.edits.edited_turn import EditedTurn
from shelfscope.app.demo_model import support_model
from shelfscope.app.panes.runs.loop.turn_trial import TIMEOUT_SECONDS, TurnSender, TurnTrial
from shelfscope.proxy.addons.script import Script
from shelfscope.trials.samples import SAMPLES, Trial
from shelfscope.trials.sender import Sender
from shelfscope.trials.variants.comparison import compare

# The turn is sampled as it was recorded, and as often again with the edits.
REQUESTS = 2 * SAMPLES


@dataclass
class EditTrial(TurnTrial):
    """A trial of a turn as it was recorded, and with the user's edits."""

    # None until the edits have been worked out.
    edited: EditedTurn | None = None
    before: Trial = field(default_factory=lambda: Trial(""))
    after: Trial = field(default_factory=lambda: Trial(""))
    # The tools that were left out, because the provider itself would run them.
    removed_tools: list[str] = field(default_factory=list)
    # Whether the user has edited more since these samples were taken.
    is_outdated: bool = False

    @property
    def has_samples(self) -> bool:
        return bool(self.before.samples or self.after.samples)

    async def send(self, sending: TurnSender, on_change: Callable[[], None]) -> None:
        """Call this from a worker. Raises an AxError if nothing can be sent."""
        assert self.edited
        recorded = await asyncio.to_thread(sending.recorded, self)
        changed = recorded.with_body(self.edited.body)
        self.removed_tools = changed.resend().flow()[1]
        how = f"{SAMPLES} go as recorded, and {SAMPLES} with your edits."
        await sending.get_consent(self, changed, REQUESTS, how)

        def say(text: str) -> None:
            self.notice = text
            on_change()

        answerer = Script(support_model) if self.is_scripted else None
        with sending.writer() as writer:
            sender = Sender(self.budget, writer, TIMEOUT_SECONDS, REQUESTS, say)
            await compare(
                recorded,
                changed,
                self.before,
                self.after,
                sender,
                SAMPLES,
                answerer=answerer,
                on_change=on_change,
            )
        self.error = self.after.stopped or self.before.stopped
