"""The library's `load`. It is above `hosts`, because a workspace holds the hosts' files too."""

import os

from shelfscope.catalog.modes import Mode
from shelfscope.hosts import registry
from shelfscope.sources.assemble import assemble
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.snapshot import Options, Snapshot
from shelfscope.sources.workspace import existing, read_workspace


def load(
    *paths: str | os.PathLike[str],
    mode: str | Mode = "work",
    ceiling: int | None = None,
    building: str | None = None,
    ranking: str | None = None,
) -> Snapshot:
    """Read a workspace once. A broken file is a finding; a broken configuration is an AxError."""
    workspace = read_workspace(FileCache(), existing(paths), registry.host_files(), building)
    if isinstance(mode, Mode):
        workspace = workspace._replace(plan=workspace.plan.adding(declared_modes=[mode]))
        mode = mode.name
    return assemble(workspace, Options(mode, ceiling, ranking))
