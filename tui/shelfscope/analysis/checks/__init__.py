"""Checks that turn skills, tools, plugins and probes into findings."""
