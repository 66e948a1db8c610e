"""Dialogs, and the help page."""
