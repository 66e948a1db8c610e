"""The `replay` command, which checks a run against today's Catalog."""

import contextlib
from argparse import Namespace
from collections import Counter

from shelfscope.analysis.advice.loose_skills import has_own_catalog
from shelfscope.analysis.changes.word_diff import marked
from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.replay import NO_CATALOG_HERE, Replay, Today, replay
from shelfscope.base.text import table
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.opening import opened
from shelfscope.cli.run_lookup import find_run
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.runs.model import STORE, when
from shelfscope.sources.entries import PartKind
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.snapshot import BUILT_IN, Snapshot


def replay_command(args: Namespace) -> int:
    """Check one run's calls against today's Catalog."""
    snapshot = opened(args, quiet=not args.connect)
    with contextlib.closing(Store()) as store:
        run = find_run(open_library(store, in_parallel=True), args.subject, args).run
        result = replay(run, snapshot)
        has_catalog = _has_catalog(snapshot)
        if not has_catalog:
            result = result.without_catalog()
        if run.source == STORE:
            # Fetch every answer, so that a damaged one is reported.
            run.details(run.calls)
    if args.json:
        output.write_json(result.to_json())
    else:
        output.write(_replay_text(result))
        if not has_catalog:
            output.write(
                f"\nThe calls were not checked: {NO_CATALOG_HERE}. Give the PATH of one, or see "
                f"what you edited since with `shelfscope diff {run.id}@0 .`\n"
            )
    for problem in run.problems:
        output.say_finding(problem)
    return int(run.has_broken_chain)


def _has_catalog(snapshot: Snapshot) -> bool:
    """Whether the folder has tools to check calls against, or is set up to have some."""
    has_tools = any(e.kind is PartKind.TOOL and e.file != BUILT_IN for e in snapshot.entries)
    return has_tools or has_own_catalog(snapshot, HostEnvironment(snapshot.plan.root, FileCache()))


def _replay_text(result: Replay) -> str:
    run = result.run
    totals = ", ".join(
        f"{n} {today}" for today, n in Counter(v.today for v in result.calls).items()
    )
    rows = [("CALL", "TOOL", "THEN", "TODAY", "")]
    for v in result.calls:
        repeats = "" if v.repeats is None else f"repeats call {v.repeats}"
        today = "the host's own" if v.today is Today.OWN else v.today
        rows.append(
            (str(v.call.seq), v.tool, v.call.result, today, f"{repeats} {v.reason}".strip())
        )
    parts = [
        f"run {run.id} ({run.source}, {when(run.started)}): {totals or 'no calls'}\n",
        table(rows),
    ]
    if result.pins:
        parts.append(table([("SKILL", "ITS FILE TODAY"), *result.pins]))
    if result.resident is not None:
        what = "Resident segment" if run.source == STORE else "Index lines"
        parts.append(f"{what}, then and now:\n" + (marked(result.resident) or "the same\n"))
    return "\n".join(parts)
