"""What the app says about a key that does nothing here and now."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from textual.app import App
from textual.dom import DOMNode

from shelfscope.app.actions import actions, pane_actions
from shelfscope.app.bindings import Action, keys_of, refusal
from shelfscope.app.panes import PANES, pane_title

if TYPE_CHECKING:
    from shelfscope.app.panes.pane import Pane

# Pressing one of these with nowhere to go needs no explanation.
_NAVIGATION = frozenset({"up", "down", "enter", "escape", "tab"})


def is_key_of(pane: "Pane", key: str) -> bool:
    """Whether some part of the pane has a command on this key."""
    return key not in _NAVIGATION and bool(_with_key(pane_actions(str(pane.name)), key))


def why_idle(app: App[Any], key: str, pane: "Pane") -> str:
    """Why the key did nothing, or an empty string if it means nothing anywhere in the app.

    The nearest owner of the key answers: the focused widget, then the pane, the app, another pane.
    """
    if key in _NAVIGATION:
        return ""
    nearby = [*(app.focused or pane).ancestors_with_self, pane]
    nearby.remove(app)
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


def _where_it_works(action: Action, shown: "Pane") -> str:
    title = pane_title(action.pane, shown.state.host)
    if action.pane == shown.name:
        return f"works {action.place or f'in another part of {title}'}"
    place = f"{action.place} in {title}".lstrip()
    return f"works {place}: press {PANES.index(action.pane) + 1}"
