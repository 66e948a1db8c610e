"""Finds the hosts. Each folder beside this file is one, and is imported when it is wanted."""

import importlib
import os
from functools import lru_cache
from types import ModuleType
from typing import TYPE_CHECKING

import shelfscope.hosts

if TYPE_CHECKING:
    from shelfscope.hosts.protocol import Host
    from shelfscope.runs.jsonl import Reader


def names() -> list[str]:
    """As `--host` takes them: the folder's name, with hyphens."""
    found = [
        name.replace("_", "-")
        for folder in shelfscope.hosts.__path__
        for name in _packages_in(folder)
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


@lru_cache
def title(name: str) -> str:
    """A host's name for a person."""
    return host(name).title


def run_formats() -> "list[type[Reader]]":
    """The readers of every host's recorded runs."""
    return [reader for name in names() for reader in host(name).run_formats()]
