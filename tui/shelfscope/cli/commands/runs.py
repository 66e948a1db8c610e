"""The `runs` and `replay` commands."""

import contextlib
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from shelfscope.analysis.advice.loose_skills import has_own_catalog
from shelfscope.analysis.changes.word_diff import marked
from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.money import run_cost
from shelfscope.analysis.runs.replay import NO_CATALOG_HERE, Replay, Today, replay
from shelfscope.analysis.runs.usage import Usage, usage_of_runs, usage_table
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.findings import finding_text
from shelfscope.base.text import clip, count, table
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.opening import opened, prices_of
from shelfscope.cli.run_lookup import find_run, scope_of, search_hint
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.prompts.prices import LIST_PRICES, Prices, dollars
from shelfscope.runs.library import RunLibrary, Scope, belongs_to
from shelfscope.runs.library.families import with_forks_below
from shelfscope.runs.model import STORE, Answerer, CallResult, when
from shelfscope.runs.summary import Summary
from shelfscope.sources.entries import PartKind
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.snapshot import BUILT_IN, Snapshot


def runs_command(args: Namespace) -> int:
    """List runs, show their usage, or delete one."""
    with contextlib.closing(Store()) as store:
        library = open_library(store, in_parallel=True)
        if args.delete is not None:
            _delete(args.delete, library, store)
            return 0
        scope = scope_of(args.paths, args.host, args.everywhere, args.building)
        runs = library.listing(scope)
    if args.host and not args.everywhere:
        # Without --host, the store's runs of every folder are listed.
        runs = [run for run in runs if run.source != STORE or belongs_to(run, scope.folder)]
    if args.usage:
        _write_usage(args, scope, runs)
    elif args.json:
        prices = prices_of(args)
        output.write_json([summary_json(run) | {"cost": run_cost(run, prices)} for run in runs])
    elif runs:
        _write_listing(with_forks_below(runs), prices_of(args))
    elif not (library.store_error or library.problems):
        output.say(f"No runs yet. {search_hint(scope)}")
    for problem in library.problems:
        output.say_finding(problem)
    if library.store_error:
        output.say(f"shelfscope: {library.store_error}")
    return int(library.store_error is not None)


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


def _write_listing(runs: Sequence[Summary], prices: Prices) -> None:
    costs = [run_cost(run, prices) for run in runs]
    heading = "RUN", "SOURCE", "STARTED", "TURNS", "TOKENS", "COST", "CALLS", "ABOUT"
    output.write(table([heading, *map(_run_row, runs, costs)]))
    unknown = sum(cost is None and bool(run.spends) for run, cost in zip(runs, costs, strict=True))
    if any(costs):
        rest = f", without {count(unknown, 'run')} of unknown cost" if unknown else ""
        output.say(f"In all {dollars(sum(filter(None, costs)))}{rest}. {LIST_PRICES}")


def _run_row(run: Summary, cost: float | None) -> tuple[str, ...]:
    unsuccessful = [f"{n} {result}" for result, n in run.results.items() if result != CallResult.OK]
    calls = f"{run.calls} ({', '.join(unsuccessful)})" if unsuccessful else str(run.calls)
    return (
        run.id,
        run.source if run.answered_by == Answerer.PROVIDER else run.answered_by,
        when(run.started),
        str(run.turns),
        f"{sum(run.tokens):,}" if any(run.tokens) else "-",
        dollars(cost) if run.spends else "-",
        calls,
        clip(run.about, 50) + (f" (from {run.parent[:8]})" if run.parent else ""),
    )


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def summary_json(run: Summary) -> dict[str, object]:
    """One row of `runs --json`."""
    kept: tuple[str, ...] = (
        "about",
        "mode",
        "workspace",
        "verified",
        "passed_over",
        "turns",
        "parent",
    )
    kept += ("answered_by",)
    return {
        "run": run.id,
        "source": run.source,
        "calls": run.calls,
        **{result: run.results.get(result, 0) for result in ("failed", "refused", "unanswered")},
        "started": _iso(run.started),
        "file": output.here(run.file),
        **{key: getattr(run, key) for key in kept},
        "tokens": run.tokens._asdict(),
    }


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
            [{**u._asdict(), "last": u.last and _iso(u.last), "host": host} for host, u in found]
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
