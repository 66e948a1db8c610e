"""Opens the RunLibrary with what it may not import: the hosts' formats and files, and the store."""

import os
from collections.abc import Mapping
from functools import partial

from shelfscope.calls.store import Store
from shelfscope.calls.stored_runs import RunsInStore
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.runs.library import RunLibrary, Scope, child_of
from shelfscope.sources.file_cache import FileCache

__all__ = ["child_of", "open_library"]

_MOST_PROCESSES = 4


def open_library(
    store: Store | None = None, in_parallel: bool = False, variables: Mapping[str, str] = os.environ
) -> RunLibrary:
    """A library that knows every host. It reads nothing until it is asked for runs.

    With `in_parallel`, a large first listing forks, so a program with threads must not set it.
    The environment `variables` say where the hosts keep their files.
    """
    stored = RunsInStore(store) if store else None
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES) if in_parallel else 1
    return RunLibrary(stored, registry.run_formats(), partial(_host_files, variables), processes)


def _host_files(variables: Mapping[str, str], scope: Scope) -> list[str]:
    """The files in which the scope's hosts keep their runs."""
    if not scope.hosts:
        return []
    host_env = HostEnvironment(scope.folder, FileCache(), variables)
    hosts = [registry.host(name) for name in scope.hosts]
    return [file for host in hosts for file in host.run_files(host_env, scope.everywhere)]
