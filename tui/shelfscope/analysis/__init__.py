"""Values to answers: checks, changes, costs, probes, replay and usage."""
