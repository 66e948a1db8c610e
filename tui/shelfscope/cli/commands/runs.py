"""The `runs` command."""

import contextlib
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence

from shelfscope.analysis.runs.locations import open_library
from shelfscope.base.findings import Finding
from shelfscope.base.text import clip, count
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.listing.answers import choose, write_answer
from shelfscope.cli.run_lookup import place_of, places_searched, scope_of, search_hint
from shelfscope.runs.library import RunLibrary, belongs_to
from shelfscope.runs.library.listed_paths import remember_listed
from shelfscope.runs.model import STORE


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
            from shelfscope.cli.commands.runs_usage import write_usage

            write_usage(args, scope, chosen.runs)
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
    _say_problems(library.problems)
    if library.store_error:
        output.say(f"shelfscope: {library.store_error}")
    return int(library.store_error is not None or not is_all_read)


def _say_problems(problems: Sequence[Finding]) -> None:
    """Say each problem once for its file, so that a damaged record does not bury the answer."""
    alike: dict[tuple[str, str, str], list[Finding]] = defaultdict(list)
    for problem in problems:
        alike[problem.file, problem.code, problem.message].append(problem)
    for first, *others in alike.values():
        more = f" ({len(others):,} more like it)" if others else ""
        output.say_finding(first._replace(message=first.message + more))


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
