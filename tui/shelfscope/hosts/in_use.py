"""Which hosts the user works with, so that an answer can leave the others out."""

import shutil

from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import hosts_set_up
from shelfscope.hosts.protocol import Host
from shelfscope.sources.plan import is_within


def hosts_in_use(host_env: HostEnvironment) -> list[str]:
    """The hosts of which there is a sign, or all of them if there is no sign of any."""
    return hosts_with_signs(host_env) or list(registry.names())


def hosts_with_signs(host_env: HostEnvironment) -> list[str]:
    """The hosts that the user has installed or started, or that the project has settings for.

    A file that several hosts read, such as AGENTS.md, is no sign of any one of them. It counts
    only on a machine with no host at all, as in CI.
    """
    hosts = {name: registry.host(name) for name in registry.names()}
    on_machine = {name for name, host in hosts.items() if _is_on_machine(host, host_env)}
    in_project = set(hosts_set_up(host_env))
    if on_machine:
        in_project = {name for name in in_project if _has_own_files(name, host_env)}
    return [name for name in hosts if name in on_machine | in_project]


def _is_on_machine(host: Host, host_env: HostEnvironment) -> bool:
    """Whether the host is on PATH, or has its folder among the user's own files."""
    if host.program and shutil.which(host.program, path=host_env.variables.get("PATH", "")):
        return True
    signs = (path for path in host.set_up_in(host_env) if not is_within(path, host_env.folder))
    return any(map(host_env.exists, signs))


def _has_own_files(name: str, host_env: HostEnvironment) -> bool:
    """Whether the folder, or its repository, has a file that is meant for this host alone."""
    host = registry.host(name)
    return any(
        host_env.exists(path)
        for folder in host_env.repository()
        for path in host.set_up_in(host_env._replace(folder=folder))
    )
