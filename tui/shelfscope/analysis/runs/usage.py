"""What each entry of a prompt costs on every turn, and how often the runs used it."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from shelfscope.base.text import size
from shelfscope.catalog.door_definitions import DOORS
from shelfscope.catalog.index import Standing
from shelfscope.catalog.tool_names import ToolNames
from shelfscope.hosts import registry
from shelfscope.prompts.context import Context, Evidence
from shelfscope.runs.model import ANY_AGENT
from shelfscope.runs.summary import Summary, Use
from shelfscope.sources.entries import PICKED_KINDS, PartKind, Status
from shelfscope.sources.plan import ServerSpec

# A row's kind and name.
_Key = tuple[str, str]
# Gives the rows that a use counts towards.
_Matcher = Callable[[Use], Iterator[_Key]]


class Usage(NamedTuple):
    """One row of the usage table."""

    name: str
    kind: str
    calls: int
    # What it adds to every request, or None if the files cannot tell.
    bytes: int | None
    # When it was last used, in Unix seconds.
    last: float | None = None


def usage_table(
    runs: Iterable[Summary], context: Context, servers: Sequence[ServerSpec] = ()
) -> list[Usage]:
    """The most used first, then the costliest. `servers` are the host's, which get rows too."""
    unknown = None if context.evidence is Evidence.PREDICTED else 0
    servers = [spec for spec in servers if not spec.off]
    costs = _costs(context, {("server", spec.label): unknown for spec in servers})
    rows_of = _catalog_matcher(context) if context.is_catalog else _host_matcher(context, servers)
    calls, last = Counter[_Key](), dict[_Key, float]()
    for use in (use for run in runs if run.is_use for use in run.uses):
        for key in rows_of(use):
            calls[key] += use.times
            last[key] = max(last.get(key, 0), use.last)
            if key[0] == "tool" and not context.is_catalog:
                # A host's built-in tools are in no file, so only the runs show them.
                costs.setdefault(key, unknown)
    rows = (Usage(key[1], key[0], calls[key], cost, last.get(key)) for key, cost in costs.items())
    return sorted(rows, key=lambda row: (-row.calls, -(row.bytes or 0)))


def _is_other_agent(run: Summary) -> bool:
    return run.is_use and run.agent in ANY_AGENT


def usage_of_runs(runs: Sequence[Summary], catalog: Context) -> list[Usage]:
    """Another agent's runs count towards its own tools, and the rest towards the Catalog's."""
    sizes = {
        name: amount for run in reversed(runs) if run.is_use for name, amount in run.tools.items()
    }
    if sizes.keys() & set(DOORS) - {"read"}:
        # The agent runs on the Catalog.
        return usage_table(runs, catalog)
    others = [run for run in runs if _is_other_agent(run)]
    rest = [run for run in runs if not _is_other_agent(run)]
    rows = {name: Usage(name, "tool", 0, amount) for name, amount in sizes.items()}
    for use in (use for run in others for use in run.uses):
        row = rows.get(use.tool, Usage(use.tool, "tool", 0, None))
        rows[use.tool] = row._replace(
            calls=row.calls + use.times, last=max(row.last or 0, use.last)
        )
    skills = [row for row in usage_table(runs, catalog) if row.kind == PartKind.SKILL]
    tools = [row for row in usage_table(rest, catalog) if row.kind != PartKind.SKILL]
    uses_catalog = bool(rest) or not others
    found = [*rows.values(), *tools * uses_catalog, *(s for s in skills if uses_catalog or s.calls)]
    return sorted(found, key=lambda row: (-row.calls, -(row.bytes or 0)))


def _entry_keys(context: Context) -> dict[_Key, str]:
    """The entries that get a row, each with its file. Those that the model gets come first."""
    entries = sorted(context.entries, key=lambda entry: entry.status is Status.LEFT_OUT)
    if context.is_catalog:
        entries = [entry for entry in context.entries if entry.admitted]
    keys: dict[_Key, str] = {}
    for entry in entries:
        is_elsewhere = entry.name.endswith("*") or entry.cause.code == "wrong-folder"
        if entry.kind in PICKED_KINDS and not is_elsewhere:
            keys.setdefault((entry.kind, entry.name), entry.file)
    return keys


def _costs(context: Context, servers: Mapping[_Key, int | None]) -> dict[_Key, int | None]:
    costs = {**servers, **dict.fromkeys(_entry_keys(context), 0)}
    for part in context.parts:
        keys: list[_Key] = []
        if part.owner.startswith("server ") and not context.is_catalog:
            keys.append(("server", part.owner.removeprefix("server ")))
        is_host_tool = part.kind is PartKind.TOOL and not context.is_catalog
        if is_host_tool or ((part.kind, part.name) in costs and part.kind is not PartKind.SERVER):
            keys.append((part.kind, part.name))
        for key in keys:
            costs[key] = (costs.get(key) or 0) + size(part.text)
    return costs


def _catalog_matcher(context: Context) -> _Matcher:
    tools = {e.name: e for e in context.entries if e.admitted and e.kind is PartKind.TOOL}
    our_name = cache(ToolNames(tools, DOORS).our_name)

    def rows_of(use: Use) -> Iterator[_Key]:
        name = our_name(use.tool)
        yield "tool", name
        if name != "call" and name in tools and tools[name].standing is not Standing.CORE:
            # The model reaches a dormant tool through `call`.
            yield "tool", "call"
        if use.reaches and name == "call":
            yield "tool", use.reaches
        elif use.reaches:
            # A plugin's skill is `plugin:skill`, and a file of a skill is `skill/file`.
            yield "skill", use.reaches.lstrip("/").partition("/")[0].rpartition(":")[2]

    return rows_of


def _host_matcher(context: Context, servers: Sequence[ServerSpec]) -> _Matcher:
    host = registry.host(context.host)
    prefixes = {spec.label: host.tool_name(spec, "X")[:-1] for spec in servers}
    by_name: dict[str, _Key] = {}
    for key, file in _entry_keys(context).items():
        if key[0] != PartKind.TOOL:
            by_name.setdefault(key[1], key)
            # A skill that is read through a shell is known only by its folder.
            by_name.setdefault(os.path.basename(os.path.dirname(file)), key)

    def rows_of(use: Use) -> Iterator[_Key]:
        if use.tool:
            yield "tool", use.tool
        if owners := [label for label, prefix in prefixes.items() if use.tool.startswith(prefix)]:
            yield "server", max(owners, key=len)
        if use.reaches and use.reaches.lstrip("/") in by_name:
            yield by_name[use.reaches.lstrip("/")]

    return rows_of
