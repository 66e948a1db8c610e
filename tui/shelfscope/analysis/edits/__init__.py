"""Knows the files that a recorded turn came from, and what the user has changed in them since.

While `record` runs, `remember_sources` starts `tracer`, which writes the `sources` lines.
Later, `old_sources` reads them for one turn, or else asks `from_history`. `edited_turn` applies
the edits to the request, and `marking` marks them in the prompt.
"""
