"""One row of `runs --by prompt`."""

from typing import NamedTuple

from shelfscope.runs.summary import Summary


class VersionRow(NamedTuple):
    """A version and its top-level runs, newest first.

    `change` has the lines that differ from the version before, and `note` compares their runs.
    Each may have several lines.
    """

    key: str
    runs: list[Summary]
    change: str = ""
    note: str = ""
