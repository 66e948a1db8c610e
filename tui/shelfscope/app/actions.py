"""Every action, found from the bindings themselves, for the help page and the palette."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

from textual.binding import Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.dom import DOMNode
from textual.message import Message

from shelfscope.app.live_app import LiveApp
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


def actions(app: LiveApp) -> Iterator[Action]:
    """The app's own, then each pane's."""
    # The demo's class adds keys to those that it inherits.
    owners: list[tuple[type[DOMNode], str, str]] = [
        (kind, "", "") for kind in reversed(type(app).__mro__) if issubclass(kind, LiveApp)
    ]
    for name in PANES:
        pane = pane_class(name, bool(app.state.host))
        parts = pane.keyed_parts()
        owners += [
            (part, name, view)
            for part, view in {pane: next(iter(parts.values()), ""), **parts}.items()
        ]
    for owner, name, view in owners:
        for binding in vars(owner).get("BINDINGS", ()):
            if binding.tooltip:
                yield Action(binding, owner, name, view)


class Commands(Provider):
    """Offers every action in the palette."""

    def _hint(self, action: Action) -> str:
        first_key = action.binding.with_key(action.binding.key.split(",")[0])
        return f"{self.app.get_key_display(first_key)}  {action.pane}".strip()

    async def discover(self) -> Hits:
        for action in actions(cast(LiveApp, self.app)):
            perform = partial(self.app.post_message, Perform(action))
            yield DiscoveryHit(action.binding.tooltip, perform, help=self._hint(action))

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        async for hit in self.discover():
            score = matcher.match(hit.text or "")
            if score:
                yield Hit(score, matcher.highlight(hit.text or ""), hit.command, help=hit.help)
