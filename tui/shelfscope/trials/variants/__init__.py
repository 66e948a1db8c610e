"""Tries a recorded turn with a changed request. Nothing here prints, so the app uses it too.

`lines` lists a request's lines with their sources, `selection` finds those that a user names, and
`removal` takes lines or tools out. `variant` addresses the changed body, `measuring` samples it,
`comparison` samples it beside the recorded request, and `difference` says how the two differ.
"""
