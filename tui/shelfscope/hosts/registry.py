"""Finds the hosts. Each folder beside this file is one, and is imported when it is wanted."""

import importlib
import pkgutil
from functools import lru_cache
from typing import TYPE_CHECKING

import shelfscope.hosts

if TYPE_CHECKING:
    from shelfscope.hosts.protocol import Host
    from shelfscope.runs.jsonl import Reader


def names() -> list[str]:
    """As `--host` takes them: the folder's name, with hyphens."""
    found = pkgutil.iter_modules(shelfscope.hosts.__path__)
    return sorted(module.name.replace("_", "-") for module in found if module.ispkg)


def host(name: str) -> "Host":
    """`name` is one of `names()`."""
    found: Host = importlib.import_module(f"shelfscope.hosts.{name.replace('-', '_')}").HOST
    return found


@lru_cache
def title(name: str) -> str:
    """A host's name for a person."""
    return host(name).title


def run_formats() -> "list[type[Reader]]":
    """The readers of every host's recorded runs."""
    return [reader for name in names() for reader in host(name).run_formats()]
