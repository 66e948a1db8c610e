"""Filters the runs that `runs` found, and writes them as its flags ask."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from shelfscope.analysis.listing.filters import (
    crosses_limit,
    has_called,
    has_failed_request,
    has_gone_wrong,
    was_active,
)
from shelfscope.analysis.listing.groups import GROUPINGS_OF_WHOLE_RUNS, group_runs
from shelfscope.analysis.listing.rows import rows_of, sorted_rows, whole_families
from shelfscope.analysis.listing.titles import titles_of
from shelfscope.analysis.runs.money import run_cost
from shelfscope.base.errors import nearest
from shelfscope.base.text import count
from shelfscope.cli import output
from shelfscope.cli.listing.group_table import write_groups
from shelfscope.cli.listing.hits import RunSearch
from shelfscope.cli.listing.run_table import say_totals, write_table
from shelfscope.cli.opening import prices_of
from shelfscope.cli.run_lookup import folder_of, place_of
from shelfscope.runs.library import RunLibrary, Scope
from shelfscope.runs.library.families import Families, with_children_below
from shelfscope.runs.summary import Summary

Identity = tuple[str, str]


class Chosen(NamedTuple):
    """The runs that pass the filters."""

    runs: list[Summary]
    # If a filter left none, a sentence that says which.
    why_none: str = ""


def _limits(args: Namespace) -> tuple[float | None, float | None]:
    return args.since and args.since.start, args.until and args.until.end


def _filters(args: Namespace) -> Iterator[tuple[str, Callable[[Summary], bool]]]:
    """Each filter that needs only a summary, as it was typed and as a test."""
    since, until = _limits(args)
    if args.since:
        yield f"--since {args.since.text}", lambda run: was_active(run, since, None)
    if args.until:
        yield f"--until {args.until.text}", lambda run: was_active(run, since, until)
    if args.tool:
        yield f"--tool {args.tool}", lambda run: has_called(run, args.tool)
    if args.failed:
        yield "--failed", has_gone_wrong


def choose(args: Namespace, scope: Scope, found: Sequence[Summary]) -> Chosen:
    """The runs that pass every filter but --grep."""
    runs = list(found)
    passed: list[str] = []
    for typed, passes in _filters(args):
        left = [run for run in runs if passes(run)]
        if runs and not left:
            why = f"{typed} leaves none of the {count(len(runs), 'run')} {place_of(scope)}"
            why += f" that match {' '.join(passed)}." if passed else "."
            if typed.startswith("--tool"):
                tools = {use.tool for run in runs for use in run.uses}
                why += "".join(f" Did you mean {n}?" for n in nearest(args.tool, tools, limit=1))
            return Chosen([], why)
        runs = left
        passed.append(typed)
    return Chosen(runs)


def write_answer(
    args: Namespace, library: RunLibrary, found: Sequence[Summary], chosen: Sequence[Summary]
) -> bool:
    """Write the `chosen` runs among those `found`. False if a search could not read them all."""
    search = None if args.grep is None else RunSearch(library, args.grep)
    if args.by:
        if search:
            with_hits = search.hits_by_run(chosen)
            chosen = [run for run in chosen if run.identity in with_hits]
        # A run costs the same under any filter, so its sub-agents come with it.
        families = Families(found)
        _write_groups(args, [*chosen, *(c for r in chosen for c in families.descendants(r.id))])
    elif args.json:
        _write_json(args, chosen, titles_of(found), library.names(), search)
    elif search and chosen:
        search.write(_in_order(args, chosen), titles_of(found))
    elif chosen:
        _write_rows(args, library, found, chosen)
    return not (search and search.unread)


def _write_groups(args: Namespace, runs: Sequence[Summary]) -> None:
    groups = group_runs(
        runs, args.by, prices_of(args), *_limits(args), folder_of(args.paths), with_git=True
    )
    if args.sort == "cost":
        groups.sort(key=lambda group: -(group.cost or 0))
    elif args.sort == "turns":
        groups.sort(key=lambda group: -group.turns)
    elif args.sort == "started":
        groups.sort(key=lambda group: -max((run.started for run in group.runs), default=0))
    if runs or args.json:
        write_groups(groups, args.by, args.json)
        left_out = len({run.identity for run in runs if has_failed_request(run)})
        if args.by == "failure" and left_out:
            output.say(
                f"Not counted: {count(left_out, 'run')} with a provider's error or an unfinished "
                "answer. `shelfscope runs --failed` lists those too."
            )
        is_cut = any(crosses_limit(run, *_limits(args)) for run in runs)
        if is_cut and args.by in GROUPINGS_OF_WHOLE_RUNS:
            output.say("Some runs cross the time limit, and are counted whole.")
    elif args.grep is not None:
        output.say(f"--grep {args.grep} leaves no run to group.")


def _in_order(args: Namespace, runs: Sequence[Summary]) -> Sequence[Summary]:
    """The runs as --sort asks, each by its own figures. They are newest first already."""
    if args.sort in (None, "started"):
        return runs
    rows = rows_of(runs, prices_of(args), unfolded=True, titles={})
    return [row.run for row in sorted_rows(rows, args.sort)]


def _write_json(
    args: Namespace,
    runs: Sequence[Summary],
    titles: Mapping[Identity, str],
    names: Mapping[Identity, str],
    search: RunSearch | None,
) -> None:
    prices = prices_of(args)
    hits = search.hits_by_run(runs) if search else {}
    rows = []
    for run in _in_order(args, runs):
        row = _run_json(run, titles[run.identity])
        row |= {"name": names[run.identity], "cost": run_cost(run, prices)}
        if not search:
            rows.append(row)
        elif run.identity in hits:
            rows.append(row | {"hits": hits[run.identity]})
    output.write_json(rows)


def iso_time(seconds: float) -> str:
    """A time in Unix seconds, as JSON has it."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _run_json(run: Summary, title: str) -> dict[str, object]:
    return {
        "run": run.id,
        "source": run.source,
        "calls": run.calls,
        **{result: run.results.get(result, 0) for result in ("failed", "refused", "unanswered")},
        "started": iso_time(run.started),
        "file": output.here(run.file),
        "about": title,
        "mode": run.mode,
        "workspace": run.workspace,
        "verified": run.verified,
        "passed_over": run.passed_over,
        "turns": run.turns,
        "parent": run.parent,
        "answered_by": run.answered_by,
        "tokens": run.tokens._asdict(),
        "problems": run.problems,
    }


def _write_rows(
    args: Namespace, library: RunLibrary, found: Sequence[Summary], chosen: Sequence[Summary]
) -> None:
    prices, titles = prices_of(args), titles_of(found)
    # A folded row has the same cost and problems under any filter, so its sub-agents come with it.
    counted = with_children_below(chosen) if args.all else whole_families(chosen, found)
    rows = rows_of(counted, prices, unfolded=args.all, titles=titles)
    write_table(sorted_rows(rows, args.sort) if args.sort else rows, library)
    say_totals(rows, counted, prices)
    if any(crosses_limit(run, *_limits(args)) for run in chosen):
        output.say("Some runs cross the time limit. --by day counts only the turns within it.")
