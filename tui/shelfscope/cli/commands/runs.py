"""The `runs` and `replay` commands."""

import contextlib
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence

from shelfscope.analysis.advice.loose_skills import has_own_catalog
from shelfscope.analysis.changes.word_diff import marked
from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.replay import NO_CATALOG_HERE, Replay, Today, replay
from shelfscope.analysis.runs.usage import Usage, usage_of_runs, usage_table
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.findings import finding_text
from shelfscope.base.text import clip, count, table
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.listing.answers import choose, iso_time, write_answer
from shelfscope.cli.opening import opened
from shelfscope.cli.run_lookup import find_run, place_of, places_searched, scope_of, search_hint
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.runs.library import RunLibrary, Scope, belongs_to
from shelfscope.runs.library.listed_paths import remember_listed
from shelfscope.runs.model import STORE, when
from shelfscope.runs.summary import Summary
from shelfscope.sources.entries import PartKind
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.snapshot import BUILT_IN, Snapshot


def runs_command(args: Namespace) -> int:
    """List, search or group runs, show their usage, or delete one."""
    with contextlib.closing(Store()) as store:
        library = open_library(store, in_parallel=True)
        if args.delete is not None:
            _delete(args.delete, library, store)
            return 0
        scope = scope_of(args.paths, args.host, args.everywhere, args.building)
        if args.usage and not (args.host or args.everywhere):
            # The usage is of the Catalog's entries, and a host's own needs --host.
            scope = scope._replace(hosts=())
        found = library.listing(scope)
        if args.host and not args.everywhere:
            # Without --host, the store's runs of every folder are listed.
            found = [run for run in found if run.source != STORE or belongs_to(run, scope.folder)]
        chosen = choose(args, scope, found)
        is_all_read = True
        if args.usage:
            _write_usage(args, scope, chosen.runs)
        else:
            is_all_read = write_answer(args, library, found, chosen.runs)
    if found:
        remember_listed(scope.named)
    elif not (args.usage or args.json or library.store_error or library.problems):
        output.say(
            f"No runs yet {place_of(scope)}.\n{places_searched(scope)}\n{search_hint(scope)}"
        )
    if chosen.why_none:
        output.say(chosen.why_none)
    for problem in library.problems:
        output.say_finding(problem)
    if library.store_error:
        output.say(f"shelfscope: {library.store_error}")
    return int(library.store_error is not None or not is_all_read)


def _delete(prefix: str, library: RunLibrary, store: Store) -> None:
    # A full id skips the listing, so that even a damaged run can be deleted.
    if not store.holds(prefix):
        run = library.find_to_delete(prefix)
        if run.source != STORE:
            gone = library.delete_recording(run)
            output.say(f"Deleted the recording {run.file}, with {count(len(gone), 'run')}:")
            for each in gone:
                output.say(f"  {each.id}  {clip(each.about, 40)}")
            return
        prefix = run.id
    store.delete(prefix)
    output.say(f"Deleted the run {prefix}, and its claims.")


def _write_usage(args: Namespace, scope: Scope, runs: Sequence[Summary]) -> None:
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
    rows = [("SEQ", "TOOL", "THEN", "TODAY", "")]
    for v in result.calls:
        repeats = "" if v.repeats is None else f"repeats {v.repeats}"
        today = "the host's own" if v.today is Today.OWN else v.today
        rows.append(
            (str(v.call.seq), v.tool, v.call.result, today, f"{repeats} {v.reason}".strip())
        )
    parts = [
        f"run {run.id} ({run.source}, {when(run.started)}): {totals or 'no calls'}\n",
        table(rows),
    ]
    if result.pins:
        parts.append(table([("PIN", "TODAY"), *result.pins]))
    if result.resident is not None:
        what = "Resident segment" if run.source == STORE else "Index lines"
        parts.append(f"{what}, then and now:\n" + (marked(result.resident) or "the same\n"))
    return "\n".join(parts)
