"""Claude Code. docs/hosts.md gives its rules."""
