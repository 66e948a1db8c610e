"""The Textual app: views of a Snapshot."""
