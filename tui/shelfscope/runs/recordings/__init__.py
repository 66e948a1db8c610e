"""Recordings: the files that `shelfscope record` writes. docs/record.md gives the format."""
