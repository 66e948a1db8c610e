"""Answers questions about many runs at once, from their summaries. Nothing here prints.

`filters` chooses runs, `rows` makes a table of them with the `titles`, `groups` adds them up, and
`search` looks through their text.
"""
