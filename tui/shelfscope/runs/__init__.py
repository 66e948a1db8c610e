"""The call pipeline, the run store, recorded runs and replay."""
