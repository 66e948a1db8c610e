"""The list of actions for the help page and the palette, collected from the key bindings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from textual.app import App
from textual.binding import Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.dom import DOMNode
from textual.message import Message

from shelfscope.app.panes import PANES, pane_class


class Action(NamedTuple):
    """A binding with a tooltip, the class that has it, and the pane and view where it works."""

    binding: Binding
    owner: type[DOMNode]
    pane: str = ""
    view: str = ""


@dataclass
class Perform(Message):
    """The user has chosen an action from the palette."""

    action: Action


def actions(app: App[Any]) -> Iterator[Action]:
    """The app's actions, then each pane's."""
    owners: list[tuple[type[DOMNode], str, str]] = [(type(app), "", "")]
    for name in PANES:
        pane = pane_class(name)
        owners += [(owner, name, view) for owner, view in pane.key_owners().items()]
    for owner, name, view in owners:
        for binding in vars(owner).get("BINDINGS", ()):
            if binding.tooltip and (binding.action != "tour" or app.check_action("tour", ())):
                yield Action(binding, owner, name, view)


class Commands(Provider):
    """Offers every action in the palette."""

    def _hint(self, action: Action) -> str:
        first_key = action.binding.with_key(action.binding.key.split(",")[0])
        return f"{self.app.get_key_display(first_key)}  {action.pane}".strip()

    async def discover(self) -> Hits:
        for action in actions(self.app):
            perform = partial(self.app.post_message, Perform(action))
            yield DiscoveryHit(action.binding.tooltip, perform, help=self._hint(action))

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        async for hit in self.discover():
            score = matcher.match(hit.text or "")
            if score:
                yield Hit(score, matcher.highlight(hit.text or ""), hit.command, help=hit.help)
