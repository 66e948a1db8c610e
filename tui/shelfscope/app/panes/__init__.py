"""The panes. To add one, write a module NAME with a class `NamePane`, and list NAME below."""

import importlib
from typing import Any

PANES = ("resident", "tools", "describe", "console", "runs", "findings")


def pane_class(name: str) -> Any:
    """A pane is imported when it is first shown, because some need heavy libraries."""
    return getattr(importlib.import_module(f"{__name__}.{name}"), f"{name.title()}Pane")


def pane_title(name: str, host: str | None) -> str:
    """Only the Catalog has a Resident segment, so under a host the first pane is called Prompt."""
    return "Prompt" if host and name == "resident" else name.title()
