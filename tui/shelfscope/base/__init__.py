"""What every layer needs: text, JSON, errors, findings, files, signals and secrets."""
