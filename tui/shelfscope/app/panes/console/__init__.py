"""The Console pane."""

from shelfscope.app.panes.console.pane import ConsolePane

__all__ = ["ConsolePane"]
