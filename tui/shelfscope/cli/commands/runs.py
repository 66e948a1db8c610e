"""The `runs` and `replay` commands."""

import contextlib
import os
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from shelfscope.analysis.changes.word_diff import marked
from shelfscope.analysis.runs.locations import RunLocations, belongs_to, sub_agent_files
from shelfscope.analysis.runs.money import Families, run_cost
from shelfscope.analysis.runs.replay import Replay, Today, replay
from shelfscope.analysis.runs.usage import Usage, usage_of_runs, usage_table
from shelfscope.base.errors import E_CONFIG, AxError, invalid
from shelfscope.base.findings import finding_text
from shelfscope.base.text import clip, count, table
from shelfscope.calls.store import Store
from shelfscope.calls.stored_runs import RunsInStore
from shelfscope.cli import output
from shelfscope.cli.opening import opened, prices_of
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.prompts.prices import LIST_PRICES, Prices, dollars
from shelfscope.runs.archive import Archive
from shelfscope.runs.model import STORE, Answerer, CallResult, Run, when
from shelfscope.runs.recordings.folder import delete_recording, recordings_of
from shelfscope.runs.summary import Summary
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.workspace import existing, read_workspace

_MAX_PROBLEMS = 10


def run_locations(args: Namespace, own: Sequence[str]) -> RunLocations:
    """Where to look for runs, given the PATHs, --host and --everywhere."""
    hosts = (
        registry.names()
        if args.host == "all" or (args.everywhere and not args.host)
        else [args.host]
    )
    folder = next(filter(os.path.isdir, existing(args.paths)), os.getcwd())
    return RunLocations(
        own,
        list(filter(None, hosts)),
        HostEnvironment(os.path.realpath(folder), FileCache()),
        args.everywhere,
        with_recordings=any(map(os.path.isdir, existing(args.paths))),
        only_host=args.host if args.host != "all" else None,
    )


def own_files(args: Namespace) -> Sequence[str]:
    """Recorded files under the PATHs. With --host NAME, a folder only says where the host ran."""
    if args.host not in (None, "all"):
        return list(filter(os.path.isfile, existing(args.paths)))
    paths, hosts = existing(args.paths), registry.host_files()
    return read_workspace(FileCache(), paths, hosts, args.building).plan.run_files


def listed(args: Namespace, store: Store, own: Sequence[str]) -> tuple[Archive, list[Summary]]:
    """The store is left out if only recorded files, or one host's runs, were asked about."""
    locations, paths = run_locations(args, own), existing(args.paths)
    has_store = args.host in (None, "all") and not set(paths) <= set(own)
    archive = Archive(
        RunsInStore(store) if has_store else None,
        registry.run_formats(),
        min(os.cpu_count() or 1, 4),
    )
    archive.summaries_only = True
    archive.refresh(locations.files(), paths)
    runs = locations.keeps(archive.runs)
    if args.host and not args.everywhere:
        runs = [
            run for run in runs if run.source != STORE or belongs_to(run, locations.host_env.folder)
        ]
    return archive, runs


def named_run(args: Namespace, store: Store, name: str = "") -> tuple[Run, Archive]:
    """The run that `name`, or else RUN, names: an id, an id prefix, or a file.

    A file stands for its top-level run with the most turns.
    """
    name = name or args.subject
    if not os.path.isfile(name):
        archive = Archive(RunsInStore(store), registry.run_formats(), min(os.cpu_count() or 1, 4))
        archive.refresh(run_locations(args, own_files(args)).files())
        try:
            return archive.open(archive.find(name)), archive
        except AxError:
            # The run may be in a file that could not be read.
            for problem in archive.problems[:_MAX_PROBLEMS]:
                output.say_finding(problem)
            raise
    file, archive = os.path.abspath(name), Archive(None, registry.run_formats())
    archive.refresh([file, *sub_agent_files(file)], [file])
    runs = Families(run for run in archive.runs if file in (run.file, run.group)).top_level
    if not runs:
        for problem in archive.problems:
            output.say_finding(problem)
        recovery = "Give a run's id, or a file that holds a run."
        state = "holds 0 runs" if os.path.getsize(file) else "is empty"
        raise invalid(args.command, f"{output.here(file)} {state}", recovery)
    chosen = max(reversed(runs), key=lambda run: (run.turns, run.calls))
    if len(runs) > 1:
        output.say(
            f"{output.here(file)} holds {len(runs):,} runs; this is the longest. For another, give "
            "its id and then the file. `shelfscope runs FILE` lists them."
        )
    return archive.open(chosen), archive


def newest_run(args: Namespace, store: Store) -> tuple[Run, Archive]:
    """The folder's newest top-level run, of any agent, that is no trial and no replay."""
    args.host = args.host or "all"
    archive, runs = listed(args, store, own_files(args))
    for problem in archive.problems[:_MAX_PROBLEMS]:
        output.say_finding(problem)
    top_level = Families(runs).top_level
    if not top_level:
        raise invalid("show the newest run", "this folder has none", _search_hint(args))
    chosen = max(top_level, key=lambda run: (run.is_use, bool(run.turns), run.started))
    if top_level[1:]:
        output.say(
            f"The newest of {len(top_level):,} runs. `shelfscope runs --host all` lists them."
        )
    return archive.open(chosen), archive


def split_turn(name: str) -> tuple[str, int | None]:
    """`RUN@N` as the run and the turn. A file may have such a name itself."""
    found = re.fullmatch(r"(.+)@([0-9]{1,9})", name)
    return (found[1], int(found[2])) if found and not os.path.exists(name) else (name, None)


def runs_command(args: Namespace) -> int:
    """List runs, show their usage, or delete one."""
    with contextlib.closing(Store()) as store:
        if args.delete is not None:
            _delete(args.delete, store)
            return 0
        archive, runs = listed(args, store, own_files(args))
    if args.usage:
        _write_usage(args, runs)
    elif args.json:
        prices = prices_of(args)
        output.write_json([summary_json(run) | {"cost": run_cost(run, prices)} for run in runs])
    elif runs:
        _write_listing(runs, prices_of(args))
    elif not (archive.store_error or archive.problems):
        output.say(f"No runs yet. {_search_hint(args)}")
    for problem in archive.problems:
        output.say_finding(problem)
    if archive.store_error:
        output.say(f"shelfscope: {archive.store_error}")
    return int(archive.store_error is not None)


def _delete(prefix: str, store: Store) -> None:
    # A full id skips the listing, so that even a damaged run can be deleted.
    if not store.holds(prefix):
        archive = Archive(RunsInStore(store), registry.run_formats())
        archive.summaries_only = True
        archive.refresh(recordings_of(None))
        run = archive.find_to_delete(prefix)
        if run.source != STORE:
            gone = delete_recording(run, archive.runs)
            output.say(f"Deleted the recording {run.file}, with {count(len(gone), 'run')}:")
            for each in gone:
                output.say(f"  {each.id}  {clip(each.about, 40)}")
            return
        prefix = run.id
    store.delete(prefix)
    output.say(f"Deleted the run {prefix}, and its claims.")


def _search_hint(args: Namespace) -> str:
    if args.everywhere:
        return "If they are kept elsewhere, give that folder as a PATH."
    wider = "--everywhere" if args.host else "--host all or --everywhere"
    return f"Try {wider}, or record one: `shelfscope record -- python agent.py`."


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


def _write_usage(args: Namespace, runs: Sequence[Summary]) -> None:
    from shelfscope.cli.commands.context import host_builder

    locations, named = run_locations(args, ()), existing(args.paths)
    runs = [run for run in runs if run.is_use]
    found: list[tuple[str | None, Usage]] = []
    for name in locations.hosts if args.host else ():
        if args.host != "all" or any(run.agent == name for run in runs):
            built = host_builder(name, locations.host_env._replace(model=args.model), args)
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
            if args.everywhere or run.file in named or belongs_to(run, snapshot.plan.root)
        ]
        found = [(None, usage) for usage in usage_of_runs(runs, catalog_context(snapshot))]
    else:
        runs = [run for run in runs if run.agent in locations.hosts]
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
    output.say(_what_was_counted(args, runs))
    if any(usage.bytes is None for _, usage in found):
        output.say("The files do not show what a tool costs. Add --ask to get that from the host.")


def _what_was_counted(args: Namespace, runs: Sequence[Summary]) -> str:
    """Says how many runs were counted, so that the reader can judge what `never` means."""
    if not runs:
        return f"No run was found, so `never` means nothing here. {_search_hint(args)}"
    counted = f"Counted in {count(len(runs), 'run')} since {when(min(r.started for r in runs))}"
    if args.everywhere:
        return f"{counted}."
    return f"{counted}, in this folder. Add --everywhere to count other folders too."


def replay_command(args: Namespace) -> int:
    """Check one run's calls against today's Catalog."""
    snapshot = opened(args, quiet=not args.connect)
    with contextlib.closing(Store()) as store:
        run, _ = named_run(args, store)
        result = replay(run, snapshot)
        if run.source == STORE:
            # Fetch every answer, so that a damaged one is reported.
            run.details(run.calls)
    if args.json:
        output.write_json(result.to_json())
    else:
        output.write(_replay_text(result))
    for problem in run.problems:
        output.say_finding(problem)
    return int(run.has_broken_chain)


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
