"""Where to look for runs, and which of those that are found belong in a listing."""

import glob
import os
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from shelfscope.runs.library.twins import once_each
from shelfscope.runs.model import STORE
from shelfscope.runs.summary import Summary


class Scope(NamedTuple):
    """The places that a RunLibrary reads. By default there are none."""

    # The project's folder. Hosts' files and the state folder are searched for its runs.
    folder: str = ""
    # Files whose runs are always listed, wherever they ran.
    files: Sequence[str] = ()
    # The paths that the user typed. Only for these is an unknown format a problem.
    named: Sequence[str] = ()
    # The hosts whose own files are searched.
    hosts: Sequence[str] = ()
    # Whether to take the runs of every folder, and not only those of `folder`.
    everywhere: bool = False
    # Whether to search the recordings in the state folder.
    with_recordings: bool = False
    # Whether to read the run store.
    with_store: bool = False
    # If this is set, other agents' runs are left out of the listing.
    only_host: str | None = None
    # If this is set, only so many files are read, the newest first.
    most_files: int | None = None

    def places_of_settings(self) -> list[str]:
        """The paths at which to look for the project's shelfscope.toml, best first."""
        if self.folder:
            return [*self.named, self.folder, "."]
        return [*self.files[:1], "."]

    def keeps(self, runs: Sequence[Summary]) -> list[Summary]:
        """The runs to list, each once. A host may keep other folders' runs in the same place."""
        files = set(self.files)
        return [run for run in once_each(runs) if run.file in files or self._covers(run)]

    def _covers(self, run: Summary) -> bool:
        if self.only_host and run.agent != self.only_host:
            return False
        if self.everywhere or run.source == STORE or not self.folder:
            return True
        return belongs_to(run, self.folder)


@lru_cache(maxsize=4096)
def _real_path(path: str) -> str:
    return os.path.realpath(path.replace("\0", ""))


def belongs_to(run: Summary, folder: str) -> bool:
    """Whether the run ran in `folder`. One that does not record its folder belongs to all."""
    return not run.workspace or _real_path(run.workspace) == _real_path(folder)


def sub_agent_files(file: str) -> list[str]:
    """The transcripts of a transcript's sub-agents, which are in a folder with its name."""
    folder = glob.escape(os.path.join(file.removesuffix(".jsonl"), "subagents"))
    return glob.glob(os.path.join(folder, "**", "*.jsonl"), recursive=True)
