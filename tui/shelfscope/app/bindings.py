"""A shorthand for declaring key bindings."""

import re
from typing import Any

from textual.binding import Binding


def bind(keys: str, action: str, tooltip: str, hint: str = "", **more: Any) -> Binding:
    """`tooltip` puts the key into the help page and the palette, and `hint` into the footer."""
    name = "-".join(re.findall(r"\w+", tooltip.lower()))
    return Binding(keys, action, hint, bool(hint), id=name, tooltip=tooltip, **more)
