"""The first level of the Runs pane: all runs in a table, to filter, sort, group and search."""

from shelfscope.app.panes.runs.browser.widget import RunBrowser

__all__ = ["RunBrowser"]
