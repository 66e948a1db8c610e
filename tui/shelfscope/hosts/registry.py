"""Finds the hosts. Each package beside this file but `routing` is one, and is imported on use."""

import importlib
import os
from functools import lru_cache
from types import ModuleType
from typing import TYPE_CHECKING

import shelfscope.hosts
from shelfscope.hosts.other_programs import OTHER_PROGRAMS
from shelfscope.sources.host_files import HostFiles

if TYPE_CHECKING:
    from shelfscope.hosts.protocol import Host
    from shelfscope.runs.jsonl import Reader


def names() -> list[str]:
    """The names that `--host` takes: each package's name, with hyphens."""
    found = [
        name.replace("_", "-")
        for folder in shelfscope.hosts.__path__
        for name in _packages_in(folder)
        if name != "routing"
    ]
    return sorted(found)


@lru_cache
def _packages_in(folder: str) -> list[str]:
    return [n for n in os.listdir(folder) if os.path.isfile(os.path.join(folder, n, "__init__.py"))]


def _package(name: str) -> ModuleType:
    return importlib.import_module(f"shelfscope.hosts.{name.replace('-', '_')}")


def host(name: str) -> "Host":
    """`name` is one of `names()`. A small host is all in `__init__.py`; others have a `host.py`."""
    module = _package(name)
    if not hasattr(module, "HOST"):
        module = importlib.import_module(".host", module.__name__)
    found: Host = module.HOST
    return found


def host_files() -> tuple[HostFiles, ...]:
    """Each host's `FILES`, then the other programs'. It imports only each host's `__init__.py`."""
    packages = {name: _package(name) for name in names()}
    own = {name: package.FILES for name, package in packages.items() if hasattr(package, "FILES")}
    return (*own.values(), *(files for name, files in OTHER_PROGRAMS.items() if name not in own))


@lru_cache
def title(name: str) -> str:
    """A host's display name."""
    return host(name).title


def run_formats() -> "list[type[Reader]]":
    """The readers of every host's recorded runs."""
    return [reader for name in names() for reader in host(name).run_formats()]
