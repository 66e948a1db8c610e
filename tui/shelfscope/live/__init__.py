"""Watching and rebuilding, with no Textual in it."""
