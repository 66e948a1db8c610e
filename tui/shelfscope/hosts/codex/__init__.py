"""Codex. docs/hosts.md gives its rules."""
