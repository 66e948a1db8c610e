"""The parts of the `try` command."""
