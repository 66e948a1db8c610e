"""Which entries the runs used, and which were only paid for."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from shelfscope.analysis.advice.standings import turn_bytes
from shelfscope.analysis.runs.replay import our_name
from shelfscope.core.text import size
from shelfscope.hosts import registry
from shelfscope.hosts.protocol import Prediction
from shelfscope.prompts.context import Context, Evidence
from shelfscope.runs.summary import Summary, Use
from shelfscope.sources.entries import PartKind, Status
from shelfscope.sources.snapshot import Snapshot


class Usage(NamedTuple):
    """`bytes` is what it adds to every request, or None if files cannot tell. `last` is a time."""

    name: str
    kind: str
    calls: int
    bytes: int | None
    last: float | None = None


class _Tally:
    def __init__(self) -> None:
        self.times: Counter[tuple[str, str]] = Counter()
        self.last: dict[tuple[str, str], float] = {}

    def add(self, kind: str, name: str, use: Use) -> None:
        self.times[kind, name] += use.times
        self.last[kind, name] = max(self.last.get((kind, name), 0), use.last)

    def rows(self, costs: Mapping[tuple[str, str], int | None]) -> list[Usage]:
        """The most used first, then the dearest."""
        rows = [
            Usage(key[1], key[0], self.times[key], cost, self.last.get(key))
            for key, cost in costs.items()
        ]
        return sorted(rows, key=lambda row: (-row.calls, -(row.bytes or 0)))


def belongs_to(run: Summary, folder: str) -> bool:
    """A run whose record names no folder belongs to any."""
    return not run.workspace or _real(run.workspace) == _real(folder)


_real = lru_cache(maxsize=4096)(lambda path: os.path.realpath(path.replace("\0", "")))


def catalog_usage(runs: Iterable[Summary], snapshot: Snapshot) -> list[Usage]:
    """Each admitted entry of the Catalog."""
    catalog, tally = snapshot.view, _Tally()
    for use in (use for run in runs for use in run.uses):
        name = our_name(catalog, use.tool)
        if name != "call" and not catalog.is_core(name) and catalog.tool(name):
            tally.add("tool", "call", use)
        tally.add("tool", name, use)
        if use.reaches and name == "call":
            tally.add("tool", use.reaches, use)
        elif use.reaches:
            # A plugin's skill is `plugin:skill`, and a package's file is `skill/file`.
            tally.add("skill", use.reaches.lstrip("/").partition("/")[0].rpartition(":")[2], use)
    return tally.rows({key: turn_bytes(entry) for key, entry in snapshot.admitted.items()})


def host_usage(runs: Iterable[Summary], context: Context, seen: Prediction) -> list[Usage]:
    """Each skill, command, agent, server and tool of one host, joined with its bill."""
    host, tally = registry.host(context.host), _Tally()
    unknown = None if context.evidence is Evidence.PREDICTED else 0
    prefixes = {spec.label: host.tool_name(spec, "X")[:-1] for spec in seen.servers if not spec.off}
    costs: dict[tuple[str, str], int | None] = {("server", label): unknown for label in prefixes}
    names: dict[str, tuple[str, str]] = {}
    for entry in sorted(context.entries, key=lambda entry: entry.status is Status.LEFT_OUT):
        if not entry.name.endswith("*") and entry.cause.code != "wrong-folder":
            costs[entry.kind, entry.name] = 0
        # A skill that is read through a shell is known only by its folder.
        for name in (entry.name, os.path.basename(os.path.dirname(entry.file))):
            if entry.kind is not PartKind.TOOL and (entry.kind, entry.name) in costs:
                names.setdefault(name, (entry.kind, entry.name))
    for part in context.parts:
        keys = [("server", part.owner.removeprefix("server "))] * part.owner.startswith("server ")
        if part.kind is PartKind.TOOL or (
            (part.kind, part.name) in costs and part.kind is not PartKind.SERVER
        ):
            keys.append((part.kind, part.name))
        for key in keys:
            costs[key] = (costs.get(key) or 0) + size(part.text)
    for use in (use for run in runs if run.source == context.host for use in run.uses):
        if use.tool:
            costs.setdefault(("tool", use.tool), unknown)
            tally.add("tool", use.tool, use)
        owners = [label for label, prefix in prefixes.items() if use.tool.startswith(prefix)]
        if owners:
            tally.add("server", max(owners, key=len), use)
        if use.reaches and use.reaches.lstrip("/") in names:
            tally.add(*names[use.reaches.lstrip("/")], use)
    return tally.rows(costs)
