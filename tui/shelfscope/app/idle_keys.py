"""What the app says about a key that does nothing here and now."""

from typing import Any

from textual.app import App
from textual.dom import DOMNode

from shelfscope.app.actions import actions
from shelfscope.app.bindings import Action, keys_of, refusal
from shelfscope.app.panes import PANES, pane_title


def why_idle(app: App[Any], key: str, pane: DOMNode, host: str | None) -> str:
    """Why the key did nothing, or an empty string if it means nothing anywhere in the app."""
    nearby = [*(app.focused or pane).ancestors_with_self, pane]
    for node in nearby:
        for binding in getattr(node, "BINDINGS", ()):
            if key in keys_of(binding) and (reason := refusal(node, binding)):
                return reason
    if key in _NAVIGATION:
        return ""
    elsewhere = [action for action in actions(app) if key in keys_of(action.binding)]
    if not elsewhere:
        return ""
    action = next((action for action in elsewhere if action.pane == pane.name), elsewhere[0])
    name = app.get_key_display(action.binding.with_key(key))
    is_here = action.pane in ("", pane.name)
    if is_here and any(isinstance(node, action.owner) for node in nearby):
        problem = "has nothing to act on here"
    else:
        problem = _where_it_works(action, is_here, host)
    return f"{name} {problem}.\n{name}: {action.binding.tooltip}."


# Pressing one of these with nowhere to go needs no explanation.
_NAVIGATION = frozenset({"up", "down", "left", "right", "enter", "escape", "tab"})


def _where_it_works(action: Action, is_here: bool, host: str | None) -> str:
    place = getattr(action.owner, "KEYS_WORK", "")
    title = pane_title(action.pane, host)
    if is_here:
        return f"works {place or f'in another part of {title}'}"
    return f"works {place} in {title}: press {PANES.index(action.pane) + 1}".replace("  ", " ")
