"""What happened in recorded runs."""
