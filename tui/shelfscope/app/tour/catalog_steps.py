"""The tour's first half: a live edit, `describe`, and a retry that acts once."""

from typing import TYPE_CHECKING

from shelfscope.app.messages import Select
from shelfscope.app.tour.stage import SKILL, NotShown, Stage
from shelfscope.mcp.server_state import ServerState

if TYPE_CHECKING:
    from shelfscope.app.panes.console import ConsolePane
    from shelfscope.app.panes.describe import DescribePane
    from shelfscope.calls.attempt import Attempt

_SKILL_NAME = "api-review"
_SHORT, _LONG = "for breaks", "for anything that breaks old clients"
_SEARCH = "undo a bad deploy"
_PAGE_TOOL = "pager_page"
_PAGE = f'{_PAGE_TOOL} {{"message": "checkout is down"}}'


async def edit_a_skill(stage: Stage) -> str:
    def is_described_as(words: str) -> bool:
        return words in stage.snapshot.view.look_up(_SKILL_NAME).text

    await stage.until(lambda: is_described_as(_SHORT), _SKILL_NAME)
    stage.save(SKILL, stage.originals[SKILL].replace(_SHORT.encode(), _LONG.encode()))
    await stage.until(lambda: is_described_as(_LONG), "the edit")
    stage.banner.post_message(Select(f"skill {_SKILL_NAME}"))
    await stage.show("resident", "diff")
    change = stage.state.built.change
    moved = [move.name for move in change.standings if move.knock_on] if change else []
    caption = f"{_SKILL_NAME} was just saved with more words, and `d` shows the effect."
    if moved:
        caption += f" The Catalog has a size limit, so this also changed {moved[0]}'s line."
    return caption


async def search(stage: Stage) -> str:
    describe: DescribePane = await stage.show("describe")
    describe.input.value = _SEARCH
    lookup = stage.snapshot.view.look_up(_SEARCH)
    await stage.until(lambda: describe.lookup and describe.lookup.text == lookup.text, "the search")
    found = lookup.hits[0].entry.label if lookup.hits else "nothing"
    return (
        f"The model searches the Catalog with `describe`. It finds {found}. "
        "The next step starts and calls the sample's pager, a harmless server."
    )


async def page(stage: Stage) -> str:
    await _send_a_page(stage)
    return (
        "Before a tool runs, its call makes a `claim`: it writes its own key to disk. "
        "This key was new, so the claim was granted and one page went out."
    )


async def retry(stage: Stage) -> str:
    from shelfscope.calls.attempt import Outcome

    console: ConsolePane = await stage.show("console")
    pages = (sent.attempt for sent in reversed(console.history) if sent.line == _PAGE)
    first = next((each for each in pages if each.run == console.run and not each.error), None)
    await _connect_the_pager(stage)
    again = await _call(stage, (first or await _send_a_page(stage)).seq)
    if again.outcome is not Outcome.DUPLICATE:
        raise NotShown(f"the retry was {again.outcome}")
    return (
        "A retry (`ctrl+r`) finds that key already claimed. It is a duplicate: it gets the first "
        "answer again, and nobody is paged twice."
    )


async def _send_a_page(stage: Stage) -> "Attempt":
    await stage.show("console")
    await _connect_the_pager(stage)
    return await _call(stage, None)


async def _connect_the_pager(stage: Stage) -> None:
    """The caption before has named the pager, and its files are the sample's own."""
    connections = stage.controllers.servers.connections
    spec = stage.snapshot.plan.servers.get("pager")
    if spec is None:
        raise NotShown("the pager is not declared")
    if connections.state(spec.label) is not ServerState.CONNECTED:
        await connections.connect(spec)
    if connections.state(spec.label) is not ServerState.CONNECTED:
        raise NotShown("the pager did not start; i shows its log")
    await stage.until(lambda: stage.snapshot.view.tool(_PAGE_TOOL), "the pager's tools")


async def _call(stage: Stage, seq: int | None) -> "Attempt":
    """Send the page, as a new call or again as call number `seq`, and wait for its answer."""
    console: ConsolePane = await stage.show("console")

    def is_idle() -> bool:
        return not console.check_action("cancel", ())

    console.action_cancel()
    await stage.until(is_idle, "the call before")
    at = len(console.history)
    console.send(_PAGE, seq, is_agreed=True)
    await stage.until(lambda: is_idle() and console.history[at:], "the pager's answer")
    await stage.show("console")
    attempt = console.history[at].attempt
    if attempt.error:
        raise NotShown(attempt.error.subject)
    return attempt
