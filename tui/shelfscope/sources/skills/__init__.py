"""Reading skill files."""
