"""A fork: a run whose early turns come from a recording, and whose later ones are live."""
