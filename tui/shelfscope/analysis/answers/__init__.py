"""The answers of `why` and `trim`, which the app shows too."""
