"""Samples a recorded request and a changed one, so that their answers can be compared."""

import contextlib
from collections.abc import Callable

from shelfscope.proxy.session import Addon
from shelfscope.trials.samples import Judge, Trial
from shelfscope.trials.sender import Sender
from shelfscope.trials.variants.measuring import measure, open_session
from shelfscope.trials.variants.variant import Variant


async def compare(
    recorded: Variant,
    changed: Variant,
    before: Trial,
    after: Trial,
    sender: Sender,
    samples: int,
    *,
    answerer: Addon | None = None,
    on_change: Callable[[], None] = lambda: None,
) -> None:
    """Fill `before` with fresh samples of `recorded`, and `after` with those of `changed`.

    That is twice `samples` requests, all under the sender's cap. The changed request goes first,
    because it is the one to have if the cap is reached. An error or the cap ends up in `stopped`
    of the trial that it ended, and then nothing more is sent. `on_change` is called after each
    sample. `answerer` answers in the provider's place: see `scripted_variant`.
    """
    before.model = before.model or recorded.model
    after.model = after.model or changed.model
    async with contextlib.aclosing(open_session(sender, answerer)) as session:
        await measure(changed, Judge(), session, samples, trial=after, on_change=on_change)
        if not after.stopped:
            await measure(recorded, Judge(), session, samples, trial=before, on_change=on_change)
