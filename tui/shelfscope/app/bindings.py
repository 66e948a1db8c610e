"""Key bindings: a shorthand for declaring one, and where it works."""

import re
from typing import Any, NamedTuple

from textual import actions
from textual.binding import Binding
from textual.dom import DOMNode


class Action(NamedTuple):
    """A binding with a tooltip, the class that has it, and the pane and view where it works."""

    binding: Binding
    owner: type[DOMNode]
    pane: str = ""
    view: str = ""

    @property
    def place(self) -> str:
        """Where in its pane the key works, such as "in an open run". Empty if anywhere in it."""
        return getattr(self.owner, "KEYS_WORK", "")


def bind(keys: str, action: str, tooltip: str, hint: str = "", **more: Any) -> Binding:
    """`tooltip` puts the key into the help page and the palette, and `hint` into the footer."""
    name = "-".join(re.findall(r"\w+", tooltip.lower()))
    return Binding(keys, action, hint, bool(hint), id=name, tooltip=tooltip, **more)


def keys_of(binding: Binding) -> list[str]:
    """Each key that runs the binding's action."""
    return binding.key.split(",")


class ExplainsKeys:
    """A widget whose keys say why they do not apply. It overrides `why_not`."""

    # Where its keys work, such as "in an open run", for someone who presses one elsewhere.
    KEYS_WORK = ""

    def why_not(self, action: str, parameters: tuple[object, ...]) -> str:
        """Why the action does not apply now and what to do, or an empty string if it applies."""
        return ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not self.why_not(action, parameters)


def refusal(node: object, binding: Binding) -> str:
    """The node's reason for not running the binding's action now, if it gives one."""
    _, action, parameters = actions.parse(binding.action)
    return node.why_not(action, parameters) if isinstance(node, ExplainsKeys) else ""
