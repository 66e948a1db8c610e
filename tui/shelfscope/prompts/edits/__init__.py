"""Applies to a recorded request what the user has since changed in the files that it came from.

`scanning` divides a file into logic and literal text. `remembered` keeps that division without the
text that was not sent. `changes` compares it with today's file, `matching` finds the old text in
the request, `rewriting` works out what takes its place, and `applying` joins those steps.
`docstrings`, `hosts` and `appending` know what frameworks, hosts and templates do to a text.
"""
