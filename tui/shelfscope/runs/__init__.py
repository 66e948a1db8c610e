"""Runs as values, and reading the files that record them."""
