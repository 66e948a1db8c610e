"""One self-contained HTML page for a run, a context or a diff."""
