"""Writes `runs --usage`: which entries the runs used, and which only cost bytes."""

import os
from argparse import Namespace
from collections.abc import Sequence

from shelfscope.analysis.runs.usage import Usage, usage_of_runs, usage_table
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.findings import finding_text
from shelfscope.base.text import count, table
from shelfscope.cli import output
from shelfscope.cli.listing.answers import iso_time
from shelfscope.cli.opening import opened
from shelfscope.cli.run_lookup import search_hint
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.runs.library import Scope, belongs_to
from shelfscope.runs.model import when
from shelfscope.runs.summary import Summary
from shelfscope.sources.file_cache import FileCache


def write_usage(args: Namespace, scope: Scope, runs: Sequence[Summary]) -> None:
    """Write the usage of the Catalog's entries, or of a host's, as a table or as JSON."""
    from shelfscope.cli.commands.context import host_builder

    host_env = HostEnvironment(scope.folder, FileCache())._replace(model=args.model)
    runs = [run for run in runs if run.is_use]
    found: list[tuple[str | None, Usage]] = []
    for name in scope.hosts if args.host else ():
        if args.host != "all" or any(run.agent == name for run in runs):
            built = host_builder(name, host_env, args)
            for problem in built.prediction.broken:
                raise AxError(E_CONFIG, "read the settings", finding_text(problem, os.getcwd()), "")
            own_runs = [run for run in runs if run.agent == name]
            rows = usage_table(own_runs, built.context, built.prediction.servers)
            found += [(name, usage) for usage in rows]
    if not args.host:
        snapshot = opened(args, quiet=not args.connect)
        runs = [
            run
            for run in runs
            if args.everywhere or run.file in scope.named or belongs_to(run, snapshot.plan.root)
        ]
        found = [(None, usage) for usage in usage_of_runs(runs, catalog_context(snapshot))]
    else:
        runs = [run for run in runs if run.agent in scope.hosts]
    if args.json:
        output.write_json(
            [
                {**u._asdict(), "last": u.last and iso_time(u.last), "host": host}
                for host, u in found
            ]
        )
        return
    lines = [
        ("ENTRY", "KIND", "USED", "LAST", "BYTES EACH TURN", "HOST" if args.host == "all" else "")
    ]
    for host, (name, kind, calls, cost, last) in found:
        figures = (
            str(calls or "never"),
            when(last) if last else "",
            "?" if cost is None else f"{cost:,}",
        )
        lines.append((name, kind, *figures, str(host) if args.host == "all" else ""))
    output.write(table(lines))
    output.say(_what_was_counted(scope, runs))
    if any(usage.bytes is None for _, usage in found):
        output.say("The files do not show what a tool costs. Add --ask to get that from the host.")


def _what_was_counted(scope: Scope, runs: Sequence[Summary]) -> str:
    """Says how many runs were counted, so that the reader can judge what `never` means."""
    if not runs:
        return f"No run was found, so `never` means nothing here. {search_hint(scope)}"
    counted = f"Counted in {count(len(runs), 'run')} since {when(min(r.started for r in runs))}"
    if scope.everywhere:
        return f"{counted}."
    return f"{counted}, in this folder. Add --everywhere to count other folders too."
