"""`check` in CI: selecting findings, baselines, output formats and automatic repairs."""
