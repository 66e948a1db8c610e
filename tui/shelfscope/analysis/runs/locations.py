"""Where to find a folder's runs: in its own recorded files, and in each host's."""

import glob
import itertools
import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.runs.model import STORE, Call, Run
from shelfscope.runs.recordings.folder import recordings_of
from shelfscope.runs.recordings.twins import once_each
from shelfscope.runs.summary import Summary


@lru_cache(maxsize=4096)
def _real_path(path: str) -> str:
    return os.path.realpath(path.replace("\0", ""))


def belongs_to(run: Summary, folder: str) -> bool:
    """A run that does not record its folder belongs to every folder."""
    return not run.workspace or _real_path(run.workspace) == _real_path(folder)


class RunLocations(NamedTuple):
    """`own` has the workspace's files. `hosts` are searched for this folder, or `everywhere`.

    So is the state folder, `with_recordings`. If `only_host` is set, other runs are left out.
    """

    own: Sequence[str]
    hosts: Sequence[str]
    host_env: HostEnvironment
    everywhere: bool = False
    with_recordings: bool = True
    only_host: str | None = None

    def files(self) -> list[str]:
        host_env = self.host_env.afresh()
        found = (registry.host(name).run_files(host_env, self.everywhere) for name in self.hosts)
        folder = None if self.everywhere else host_env.folder
        recordings = recordings_of(folder) if self.with_recordings else ()
        return [*self.own, *recordings, *itertools.chain(*found)]

    def keeps(self, runs: Sequence[Summary]) -> list[Summary]:
        """Each run once. Drops other folders' runs, which a host may store in the same place."""
        own = set(self.own)
        return [
            run
            for run in once_each(runs)
            if run.file in own
            or (
                self.only_host in (None, run.agent)
                and (
                    self.everywhere or run.source == STORE or belongs_to(run, self.host_env.folder)
                )
            )
        ]


def sub_agent_files(file: str) -> list[str]:
    """Claude Code keeps a transcript's sub-agents in a folder with the transcript's name."""
    folder = glob.escape(os.path.join(file.removesuffix(".jsonl"), "subagents"))
    return glob.glob(os.path.join(folder, "**", "*.jsonl"), recursive=True)


def child_of(run: Run, call: Call, runs: Iterable[Summary]) -> Summary | None:
    """The run of the sub-agent that `call` started."""
    for other in runs:
        if other.id == call.child or (
            call.id and (other.parent, other.parent_call) == (run.id, call.id)
        ):
            return other
    return None
