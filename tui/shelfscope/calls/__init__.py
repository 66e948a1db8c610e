"""The call pipeline, the built-in tools (doors) and the run store."""
