"""The kinds of thing that go wrong in a run. Each module gives findings, verdict lines or both."""
