"""What the app says about a key that does nothing here and now."""

from collections.abc import Iterable
from typing import Any

from textual.app import App
from textual.dom import DOMNode

from shelfscope.app.actions import actions, pane_actions
from shelfscope.app.bindings import Action, keys_of, refusal
from shelfscope.app.panes import PANES, pane_title
from shelfscope.app.panes.pane import Pane

# Pressing one of these with nowhere to go needs no explanation.
_NAVIGATION = frozenset({"up", "down", "enter", "escape", "tab"})


class IdleKeys:
    """Deals with a key for which the focused widget and those around it have no action."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._last_reason = ""

    def handle(self, key: str, pane: Pane, *, may_focus_pane: bool) -> None:
        """Move the focus to the pane if the key is one of its own, or else explain the key."""
        self._withdraw()
        if key in _NAVIGATION or key in self._app.screen.active_bindings:
            return
        if may_focus_pane and _with_key(pane_actions(str(pane.name)), key):
            pane.take_focus()
            if key in self._app.screen.active_bindings:
                return
        if reason := _why_idle(self._app, key, pane):
            self.refuse(reason)

    def refuse(self, reason: str) -> None:
        self._withdraw()
        self._last_reason = reason
        self._app.notify(reason, severity="warning", timeout=6)

    def _withdraw(self) -> None:
        """Take the last reason off the screen. It covers the pane, and is about an earlier key."""
        # Textual has no public way to take back one notification.
        for notice in list(self._app._notifications):
            if notice.message == self._last_reason:
                self._app._unnotify(notice)


def _why_idle(app: App[Any], key: str, pane: Pane) -> str:
    """Why the key did nothing, or an empty string if it means nothing anywhere in the app.

    The nearest owner of the key answers: the focused widget, then the pane, the app, another pane.
    """
    # A focused widget that is being removed no longer has the app among its ancestors.
    around = (app.focused or pane).ancestors_with_self
    nearby = [node for node in (*around, pane) if node is not app]
    if reason := _first_refusal(nearby, key):
        return reason
    in_this_pane = _with_key(pane_actions(str(pane.name)), key)
    if not in_this_pane and (reason := _first_refusal([app], key)):
        return reason
    found = in_this_pane or _with_key(actions(app), key)
    if not found:
        return ""
    action = found[0]
    name = app.get_key_display(action.binding.with_key(key))
    if not action.pane or any(isinstance(node, action.owner) for node in nearby):
        problem = "has nothing to act on here"
    else:
        problem = _where_it_works(action, pane)
    return f"{name} {problem}.\n({action.binding.tooltip}.)"


def _with_key(candidates: Iterable[Action], key: str) -> list[Action]:
    return [action for action in candidates if key in keys_of(action.binding)]


def _first_refusal(nodes: Iterable[DOMNode], key: str) -> str:
    reasons = (
        refusal(node, binding)
        for node in nodes
        for binding in getattr(node, "BINDINGS", ())
        if key in keys_of(binding)
    )
    return next(filter(None, reasons), "")


def _where_it_works(action: Action, shown: Pane) -> str:
    title = pane_title(action.pane, shown.state.host)
    if action.pane == shown.name:
        return f"works {action.place or f'in another part of {title}'}"
    place = f"{action.place} in {title}".lstrip()
    return f"works {place}: press {PANES.index(action.pane) + 1}"
