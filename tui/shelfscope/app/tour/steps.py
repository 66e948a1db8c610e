"""The order of the tour's steps."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from shelfscope.app.tour import catalog_steps, loop_steps
from shelfscope.app.tour.stage import PAGER, RECORDING, SKILL, Stage
from shelfscope.sources.file_names import CONFIG_FILE


class Step(NamedTuple):
    """`activity` is shown while `take` works. It then returns a caption for what is on screen."""

    activity: str
    take: Callable[[Stage], Awaitable[str]]
    # The files that must be as the sample has them.
    needs: Sequence[str] = ()


STEPS = (
    Step("Saving an edit to a skill", catalog_steps.edit_a_skill, (CONFIG_FILE, SKILL)),
    Step("Searching the Catalog", catalog_steps.search),
    Step("Starting the sample's pager, and calling it", catalog_steps.page, (CONFIG_FILE, PAGER)),
    Step("Sending the same call again", catalog_steps.retry, (CONFIG_FILE, PAGER)),
    Step("Opening a recorded run", loop_steps.show_the_bad_run, (RECORDING,)),
    Step("Asking again with lines left out", loop_steps.find_the_cause, (RECORDING,)),
    Step("Saving an edit to the prompt", loop_steps.edit_the_rule, (RECORDING,)),
    Step("Trying the turn with and without the edit", loop_steps.try_the_edit, (RECORDING,)),
)
