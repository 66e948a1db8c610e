"""The programs that build a model's prompt. What is known of each lies in its own folder."""
