"""Explains a request that a replay refused: what differs, where it came from, and any mask."""
