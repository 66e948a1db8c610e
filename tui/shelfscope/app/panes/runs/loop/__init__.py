"""The loop in the Runs pane: edit a line of the prompt, try the turn again, and fork the run."""
