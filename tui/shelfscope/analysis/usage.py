"""Which entries the runs used, and which only cost bytes."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from shelfscope.analysis.replay import our_name
from shelfscope.analysis.standings import turn_bytes
from shelfscope.runs.model import Run
from shelfscope.sources.snapshot import Entry, Snapshot


class Use(NamedTuple):
    """`cost` is what the entry adds to every request."""

    entry: Entry
    calls: int
    cost: int


def usage(runs: Iterable[Run], snapshot: Snapshot) -> list[Use]:
    """Each admitted entry that was used or that costs bytes: the most used, then the dearest.

    Stored runs of other workspaces do not count.
    """
    catalog = snapshot.view
    used: Counter[tuple[str, str]] = Counter()
    ours = (run for run in runs if run.workspace in (None, snapshot.plan.root))
    calls = Counter((c.name, c.reaches) for run in ours for c in run.calls if not c.refused)
    for (recorded, reaches), times in calls.items():
        name = our_name(catalog, recorded)
        if name != "call" and not catalog.is_core(name) and catalog.tool(name):
            used["tool", "call"] += times
        used["tool", name] += times
        if reaches and name == "call":
            used["tool", reaches] += times
        elif reaches and name in ("read", "Skill"):
            # A plug-in's skill is `plugin:skill`, and a package's file is `skill/file`.
            used["skill", reaches.lstrip("/").partition("/")[0].rpartition(":")[2]] += times
    uses = (Use(e, used[key], turn_bytes(snapshot, e)) for key, e in snapshot.admitted.items())
    return sorted((u for u in uses if u.calls or u.cost), key=lambda u: (-u.calls, -u.cost))
