"""What a run's money went on: by kind, by the user's messages, and as lines of the verdict."""
