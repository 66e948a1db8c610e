"""OpenCode. docs/hosts.md gives its rules."""
