"""The first second. Textual is slow to start, so the first screen is drawn before its import."""
