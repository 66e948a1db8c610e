"""Matching the names of one tool: the one that a host sends, ours, and the one that a user types.

Hosts write a server's tool as `mcp__server__tool`, `mcp_server_tool` or `server_tool`, and may put
a plugin's name before the server's. The Catalog writes `server_tool`.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from shelfscope.base.text import snake_case
from shelfscope.catalog.door_definitions import DOORS

if TYPE_CHECKING:
    from shelfscope.catalog.catalog import CatalogView


def labelled(label: str | None, name: str) -> str:
    """Our name for a tool under its server's or manifest's label."""
    return re.sub("[^A-Za-z0-9]", "_", f"{label}_{name}").lower() if label else name


def server_and_tool(name: str) -> tuple[str, str]:
    """The two parts of `mcp__server__tool`. For any other name, the server is empty."""
    parts = re.fullmatch("mcp__(.+?)__(.*)", name)
    return (parts[1], parts[2]) if parts else ("", name)


def short_names(name: str, label: str = "") -> set[str]:
    """`name`, and what is left of it without its plugin's or its server's prefix.

    Only the server's `label` can tell where the prefix of `server_tool` ends.
    """
    names = {name, name.rpartition(":")[2], name.rpartition("__")[2]}
    if label:
        names.add(name.rpartition(f"{snake_case(label)}_")[2])
    return names


def goes_by(sent: str, typed: str) -> bool:
    """Whether a user who types `typed` means the tool or skill that a host sends as `sent`."""
    return typed in short_names(sent) or _normalised(typed) in _spellings(sent)


def _normalised(name: str) -> str:
    return snake_case(name).removeprefix("mcp_")


def _spellings(name: str) -> tuple[str, str]:
    """The normalised name with its plugin's prefix, if it has one, and without."""
    whole = _normalised(name)
    return whole, re.sub("^plugin_[a-z0-9]+_", "", whole)


class ToolNames:
    """Our tools' names. `doors` are those that only shelfscope's own server provides."""

    def __init__(self, names: Iterable[str], doors: Collection[str] = ()) -> None:
        self._names = set(names)
        self._doors = doors

    @classmethod
    def of(cls, catalog: "CatalogView") -> "ToolNames":
        """The names of a Catalog's tools."""
        return cls((entry.name for entry in catalog.listed if entry.kind == "tool"), DOORS)

    @cached_property
    def _by_normalised(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in sorted(self._names):
            found[_normalised(name)].append(name)
        return found

    def our_name(self, name: str, *, any_server: bool = True) -> str:
        """The tool that `name` stands for. The result is not one of ours if none matches.

        With `any_server`, `mcp__server__tool` also matches a plain `tool`.
        """
        if name in self._names or not re.search("[-_.]", name):
            return name
        for spelling in _spellings(name):
            matches = self._by_normalised.get(spelling, [])
            if len(matches) == 1 and matches[0] not in self._doors:
                return matches[0]
        server, tool = server_and_tool(name)
        return self._on_any_server(server, tool) if any_server and server else name

    def _on_any_server(self, server: str, tool: str) -> str:
        with_label = labelled(server, tool)
        is_another_servers_door = tool in self._doors and "shelfscope" not in server.lower()
        if is_another_servers_door or with_label in self._names:
            return with_label
        if tool in self._names:
            return tool
        similar = self._by_normalised.get(_normalised(tool), [])
        return next((name for name in similar if name not in self._doors), with_label)
