"""The panes. To add one, write `NAME.py` here with a class `NamePane`, and list NAME below.

One that shows something else under a host has a second file, `host_NAME.py`, with `HostNamePane`.
"""

import importlib
from pathlib import Path
from typing import Any

PANES = ("resident", "tools", "describe", "console", "runs", "findings")


def pane_class(name: str, under_host: bool = False) -> Any:
    """Imported when it is first wanted, to keep start-up short."""
    if under_host and Path(__file__).with_name(f"host_{name}.py").exists():
        name = f"host_{name}"
    return getattr(
        importlib.import_module(f"{__name__}.{name}"), f"{name.title().replace('_', '')}Pane"
    )
