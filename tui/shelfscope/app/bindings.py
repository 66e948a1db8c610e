"""Key bindings: a shorthand for declaring one, and where it works."""

import re
from typing import Any, NamedTuple

from textual.binding import Binding
from textual.dom import DOMNode


class Action(NamedTuple):
    """A binding with a tooltip, the class that has it, and the pane and view where it works."""

    binding: Binding
    owner: type[DOMNode]
    pane: str = ""
    view: str = ""


def bind(keys: str, action: str, tooltip: str, hint: str = "", **more: Any) -> Binding:
    """`tooltip` puts the key into the help page and the palette, and `hint` into the footer."""
    name = "-".join(re.findall(r"\w+", tooltip.lower()))
    return Binding(keys, action, hint, bool(hint), id=name, tooltip=tooltip, **more)
