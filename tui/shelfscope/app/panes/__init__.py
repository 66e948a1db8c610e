"""The panes. To add one, write `NAME.py` here with a class `NamePane`, and list NAME below."""

import importlib
from typing import Any

PANES = ("resident", "tools", "describe", "console", "runs", "findings")


def pane_class(name: str) -> Any:
    """Imported when it is first wanted, to keep start-up short."""
    return getattr(importlib.import_module(f"{__name__}.{name}"), f"{name.title()}Pane")
