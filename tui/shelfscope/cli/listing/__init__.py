"""Prints the answers of the `runs` command: its table, its groups and its search hits."""
