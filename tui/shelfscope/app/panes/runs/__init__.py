"""The Runs pane."""

from shelfscope.app.panes.runs.pane import RunsPane

__all__ = ["RunsPane"]
