"""Divides runs by the version of their prompt, and compares each version with the one before.

`sent` reads each run's prompt and its sources, which `cache` keeps. `searched` finds sources where
the record has none. `agents` tells one agent from another, and `wording` finds the user's text in
each run, with the help of `loose_lines`. `changes` and `comparison` describe `agent_rows`.
`rows` is the way in, and adds the runs that have no version.
"""
