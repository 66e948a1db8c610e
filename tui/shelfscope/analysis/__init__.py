"""A Snapshot to answers: changes, checks, providers, hosts and probes."""
