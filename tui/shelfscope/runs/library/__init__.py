"""The one way to runs: list them, find one by its name, and open it."""

from shelfscope.runs.library.families import Families, child_of
from shelfscope.runs.library.groups import FullReading
from shelfscope.runs.library.run_library import NamedRun, RunLibrary, split_turn
from shelfscope.runs.library.scope import Scope, belongs_to, sub_agent_files

__all__ = [
    "Families",
    "FullReading",
    "NamedRun",
    "RunLibrary",
    "Scope",
    "belongs_to",
    "child_of",
    "split_turn",
    "sub_agent_files",
]
