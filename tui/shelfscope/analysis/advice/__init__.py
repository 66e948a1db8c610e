"""Why an entry has its status, what it costs, and what would help."""
