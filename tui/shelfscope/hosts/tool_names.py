"""Mapping a host's name for an MCP server's tool to our name for it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from shelfscope.base.text import snake_case
from shelfscope.catalog.catalog import CatalogView
from shelfscope.catalog.door_definitions import DOORS
from shelfscope.sources.tools.definitions import labelled


def _normalised(name: str) -> str:
    return snake_case(name).removeprefix("mcp_")


class ToolNames:
    """Our tools' names. `doors` are those that only shelfscope's own server provides."""

    def __init__(self, names: Iterable[str], doors: Collection[str] = ()) -> None:
        self._names, self._doors = set(names), doors

    @classmethod
    def of(cls, catalog: CatalogView) -> "ToolNames":
        return cls((entry.name for entry in catalog.listed if entry.kind == "tool"), DOORS)

    @cached_property
    def _by_normalised(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self._names:
            found[_normalised(name)].append(name)
        return found

    def our_name(self, name: str, *, any_server: bool = True) -> str:
        """The tool that `name` stands for. The result is not one of ours if none matches.

        Hosts write `mcp__server__tool`, `mcp_server_tool` or `server_tool`, and may put a plugin's
        name before the server's. With `any_server`, the first form also matches a plain `tool`.
        """
        if name in self._names or not re.search("[-_.]", name):
            return name
        spelling = _normalised(name)
        for key in (spelling, re.sub("^plugin_[a-z0-9]+_", "", spelling)):
            matches = self._by_normalised.get(key, [])
            if len(matches) == 1 and matches[0] not in self._doors:
                return matches[0]
        if not (any_server and name.startswith("mcp__")):
            return name
        server, _, tool = name.removeprefix("mcp__").partition("__")
        # Another server's `read` is not our door.
        if tool in self._doors and "shelfscope" not in server.lower():
            return labelled(server, tool)
        exact = [each for each in (labelled(server, tool), tool) if each in self._names]
        similar = [
            n for n in self._by_normalised.get(_normalised(tool), []) if n not in self._doors
        ]
        return [*exact, *sorted(similar), labelled(server, tool)][0]
