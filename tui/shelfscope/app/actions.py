"""The list of actions for the help page and the palette, collected from the key bindings."""

from collections.abc import Iterator
from typing import Any

from textual.app import App
from textual.dom import DOMNode

from shelfscope.app.bindings import Action
from shelfscope.app.panes import PANES, pane_class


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
