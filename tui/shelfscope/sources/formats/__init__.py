"""Parsers for YAML, TOML, front matter and settings files, which keep line numbers."""
