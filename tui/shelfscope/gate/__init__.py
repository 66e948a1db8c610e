"""`check` as a gate for CI: which findings count, how they are printed, and their repairs."""
