"""Skills outside every host's folders, which are checked as if they were installed."""

import os
from collections.abc import Container

from shelfscope.hosts.environment import FoundFile, HostEnvironment
from shelfscope.hosts.prediction import expected_skills
from shelfscope.sources.snapshot import Snapshot


def with_loose_skills(
    host_env: HostEnvironment, snapshot: Snapshot, but: Container[str] = ()
) -> HostEnvironment:
    """`host_env` with those skills added, except the files in `but`."""
    placed = {found.real for files in expected_skills(host_env).values() for found in files}
    docs = (doc for shelf in reversed(snapshot.workspace.shelves) for doc in shelf)
    files = [
        FoundFile(doc.file, host_env.real_path(doc.file), (doc.name,), os.path.basename(doc.file))
        for doc in docs
        if doc.file not in but
    ]
    return host_env._replace(loose=tuple(found for found in files if found.real not in placed))
