"""The list of actions for the help page and the palette, collected from the key bindings."""

from collections.abc import Iterator
from typing import Any

from textual.app import App
from textual.dom import DOMNode

from shelfscope.app.bindings import Action
from shelfscope.app.panes import PANES, pane_class


def actions(app: App[Any]) -> Iterator[Action]:
    """The app's actions, then each pane's."""
    for action in _declared_by(type(app), "", ""):
        if action.binding.action != "tour" or app.check_action("tour", ()):
            yield action
    for name in PANES:
        yield from pane_actions(name)


def pane_actions(name: str) -> Iterator[Action]:
    """The actions of one pane and of its parts."""
    for owner, view in pane_class(name).key_owners().items():
        yield from _declared_by(owner, name, view)


def _declared_by(owner: type[DOMNode], pane: str, view: str) -> Iterator[Action]:
    for binding in vars(owner).get("BINDINGS", ()):
        if binding.tooltip:
            yield Action(binding, owner, pane, view)
