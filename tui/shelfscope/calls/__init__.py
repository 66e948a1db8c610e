"""The call pipeline, what the doors do, and the run store."""
