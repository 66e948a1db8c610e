"""Skills outside every host's folders, which are checked as if they were installed."""

import os
from collections.abc import Container

from shelfscope.base.findings import shown
from shelfscope.hosts import registry
from shelfscope.hosts.environment import FoundFile, HostEnvironment
from shelfscope.hosts.prediction import expected_skills
from shelfscope.sources.file_names import CITY_MARK, CONFIG_FILE
from shelfscope.sources.snapshot import BUILT_IN, Snapshot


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


def has_own_catalog(snapshot: Snapshot, host_env: HostEnvironment) -> bool:
    """Whether it has a shelfscope.toml, is a city, or has entries outside the hosts' folders."""
    if any(host_env.cache.holds(snapshot.plan.root, name) for name in (CONFIG_FILE, CITY_MARK)):
        return True
    hosts = map(registry.host, registry.names())
    folders = {
        f for host in hosts for f in (*host.own_folders, host.skills_folder.partition("/")[0])
    }
    files = (entry.file for entry in snapshot.entries if entry.file != BUILT_IN)
    return any(folders.isdisjoint(shown(file, host_env.folder).split(os.sep)) for file in files)
