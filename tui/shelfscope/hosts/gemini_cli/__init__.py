"""Gemini CLI. docs/hosts.md gives its rules."""
