"""The `diff` command: what changed for the model, between folders, requests or runs."""

import contextlib
import os
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from shelfscope.analysis.advice.loose_skills import has_own_catalog
from shelfscope.analysis.builders.catalog import CatalogBuilder
from shelfscope.analysis.builders.changed_files import with_changed_files
from shelfscope.analysis.builders.edits_diff import compare_with_edits
from shelfscope.analysis.builders.folder_diff import FolderDiff
from shelfscope.analysis.builders.prompt_diff import (
    Prompt,
    compare_prompts,
    compare_runs,
    prompt_at,
    without_conversation,
)
from shelfscope.analysis.builders.recorded_sources import RecordedSources
from shelfscope.analysis.changes.comparison import Comparison, scope_of
from shelfscope.analysis.changes.parting import with_parting
from shelfscope.analysis.edits.edited_turn import edited_turn
from shelfscope.analysis.runs.locations import open_library
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.text import count
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.commands.context import host_builder, host_environment
from shelfscope.cli.opening import count_findings, offline, opened
from shelfscope.cli.run_lookup import find_run
from shelfscope.gate.comment import comment
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import CATALOG, Context, Part
from shelfscope.runs.library import NamedRun, RunLibrary, split_turn
from shelfscope.runs.model import STORE
from shelfscope.sources.assemble import assemble
from shelfscope.sources.entries import PartKind
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.formats.settings_file import read_config
from shelfscope.sources.gitrev import at_revision
from shelfscope.sources.request_files import read_request_file
from shelfscope.sources.scan import is_a_record
from shelfscope.sources.snapshot import Snapshot
from shelfscope.sources.workspace import existing


def diff_command(args: Namespace) -> int:
    """With --exit-code, the status is 1 if anything changed or could not be compared."""
    with contextlib.closing(Store()) as store:
        library = open_library(store, in_parallel=True)
        if args.git:
            found = _since_revision(args, library)
        else:
            found = _of_two(args, library, [*args.paths, "."][:2])
    if args.html:
        from shelfscope.cli.diff_page import write_diff_page

        write_diff_page(args, found)
    elif args.json or args.format == "json":
        output.write_json(found.to_json())
    elif args.format == "text" and found.has_changed and sys.stdout.isatty():
        output.write_diff(found.sections())
        output.write(found.scope and f"{found.scope}\n")
    else:
        output.write(comment(found) if args.format == "markdown" else found.text())
    return int(args.exit_code and not found.passes)


def _since_revision(args: Namespace, library: RunLibrary) -> Comparison:
    paths = existing(args.paths)
    with at_revision(args.git, paths) as revision:
        if len(paths) == 1 and os.path.isfile(revision.paths[0]) and _side(args, library, paths[0]):
            found = _of_two(args, library, (revision.paths[0], paths[0]))
        else:
            named = list(map(os.path.realpath, paths)) if args.host else paths
            new = opened(args, named, quiet=True)
            # An old revision's commands are not run: it gets the lists that the servers give today.
            old = assemble(offline(args, revision.paths).workspace, new.options, new.live)
            pairs = list(zip(revision.paths, paths, strict=True))
            found = _of_folders(args, library, (old, new), pairs, revision.mirror)
    if not revision.note:
        return found
    scope = f"{found.scope} {revision.note}".strip()
    return replace(found, scope=scope, facts={**found.facts, "note": revision.note})


def _of_folders(
    args: Namespace,
    library: RunLibrary,
    snapshots: tuple[Snapshot, Snapshot],
    pairs: Sequence[tuple[str, str]],
    mirror: str = "",
) -> Comparison:
    """Compare two workspaces. `pairs` has each PATH on the old side and on the new one."""
    old, new = snapshots
    if not args.host and has_own_catalog(new, HostEnvironment(new.plan.root, FileCache())):
        count_findings(new)
    pairs = [(os.path.realpath(before), os.path.realpath(after)) for before, after in pairs]
    diff = FolderDiff(old, new, args.model, mirror)
    seconds = args.timeout if args.ask else None
    if args.host:
        found, recorded = diff.for_host(args.host, seconds), None
    else:
        paths = [path for pair in pairs for path in pair]
        folders = [path if os.path.isdir(path) else os.path.dirname(path) for path in paths]
        run_files = [*new.plan.run_files, *old.plan.run_files]
        found, recorded = diff.for_all(seconds), RecordedSources(library, folders, run_files)
    found = with_changed_files(found, pairs, diff.files_compared, recorded)
    return replace(found, scope=_scope_of_folders(args, found))


def _scope_of_folders(args: Namespace, found: Comparison) -> str:
    """The sentences that say what was compared, and what was not."""
    sentences = [scope_of(found.changes_shown)]
    if not (args.host or args.ask) and found.changes_shown.keys() & set(registry.names()):
        sentences.append("Hosts are predicted from the files.")
    if found.other_files:
        sentences.append(f"Not compared: {count(len(found.other_files), 'other changed file')}.")
    return " ".join(sentences)


def _side(args: Namespace, library: RunLibrary, given: str) -> NamedRun | Context | None:
    """The run or the saved context that `given` names. None for a folder or other workspace."""
    name, _ = split_turn(given)
    if os.path.isfile(name):
        saved = (
            read_config(name)
            if name.lower().endswith((".json", ".txt")) or "." not in name
            else None
        )
        if saved and saved.problem:
            where = f"{name}:{saved.problem.line}: {saved.problem.message}"
            if not is_a_record(name, registry.host_files()):
                raise AxError(E_CONFIG, "compare", where, saved.problem.fix)
        if saved and saved.values.keys() >= {"host", "parts", "evidence"}:
            try:
                return Context.from_json(saved.values)
            except (KeyError, TypeError, ValueError):
                fix = "Save it again with `shelfscope context --json`."
                raise AxError(E_CONFIG, "compare", f"{name} is not a whole context", fix) from None
        if not (is_a_record(name, registry.host_files()) or read_request_file(name)):
            return None
    elif os.path.lexists(name):
        existing([name])
        return None
    try:
        search = Namespace(**vars(args) | {"paths": [], "host": None, "everywhere": False})
        return find_run(library, given, search)
    except AxError as error:
        if os.path.isfile(name):
            raise
        if not re.fullmatch(r"[\w:-]+", name):
            # It was more likely meant as a path.
            existing([name])
        subject = f"{name} does not exist, and {error.subject}"
        raise AxError(E_CONFIG, "compare", subject, error.recovery, error.nearby) from None


def _of_two(args: Namespace, library: RunLibrary, names: Sequence[str]) -> Comparison:
    old, new = sides = [_side(args, library, name) for name in names]
    if old is None and new is None:
        snapshots = opened(args, names[:1], quiet=True), opened(args, names[1:], quiet=True)
        (old_path,), (new_path,) = existing(names[:1]), existing(names[1:])
        return _of_folders(args, library, snapshots, [(old_path, new_path)])
    folder = next((name for name in names if os.path.isdir(name)), ".")
    host_env = host_environment(args, folder)
    if isinstance(old, NamedRun) and isinstance(new, NamedRun) and old.turn is new.turn is None:
        requests = compare_runs((names[0], names[1]), (old.run, new.run), host_env)
        return with_parting(requests, old.run, new.run)
    if isinstance(old, NamedRun) and new is None and os.path.isdir(names[1]):
        found = _edits_since(args, names[0], old, host_environment(args, names[1]))
        if found is not None:
            return found
    asked = max((side.turn or 0 for side in sides if isinstance(side, NamedRun)), default=0)
    prompts = {}
    for n, (name, side) in enumerate(zip(names, sides, strict=True)):
        if isinstance(side, NamedRun):
            # A run with no @N is taken at the other side's turn.
            turn = max(min(asked, len(side.run.turns) - 1), 0) if side.turn is None else side.turn
            prompts[n] = prompt_at(name, side.run, turn, host_env, args.host)
        elif side:
            prompts[n] = Prompt(name, side)
    for n in {0, 1} - prompts.keys():
        prompts = {1 - n: without_conversation(prompts[1 - n])}
        prompts[n] = without_conversation(_folder_like(args, names[n], prompts[1 - n].context))
    return compare_prompts(prompts[0], prompts[1])


def _edits_since(
    args: Namespace, name: str, named: NamedRun, host_env: HostEnvironment
) -> Comparison | None:
    """What the folder's edits change in a turn. None if a host or the Catalog builds its prompt."""
    run, turn = replace(named.run, workspace=host_env.folder), named.turn or 0
    if args.host or run.source == STORE or (run.host or run.source) in registry.names():
        return None
    run.check_turn(turn)
    if run.sources_at(run.turns[turn]) is None and _has_catalog(args, host_env):
        return None
    if run.exchange_at(run.turns[turn]) is None:
        missing = "the request's body, and there is no Catalog here to compare its prompt with"
        return compare_prompts(Prompt(name, None, missing), Prompt(host_env.folder, None))
    return compare_with_edits(name, run, turn, edited_turn(run, turn, host_env), host_env)


def _has_catalog(args: Namespace, host_env: HostEnvironment) -> bool:
    return has_own_catalog(opened(args, [host_env.folder], quiet=True), host_env)


def _folder_like(args: Namespace, folder: str, other: Context | None) -> Prompt:
    """The folder's prompt, from the builder that made the other side."""
    host = args.host or (other.host if other else CATALOG)
    if host in registry.names():
        model = args.model or (other and other.model)
        builder = host_builder(host, host_environment(args, folder)._replace(model=model), args)
        return Prompt(folder, builder.context)
    context = CatalogBuilder(opened(args, [folder])).context
    if host == CATALOG:
        return Prompt(folder, context)
    # A request has the Resident segment as one text, with no part for each entry.
    output.say("Compared with the folder's Catalog. If a host sent the request, add --host NAME.")
    resident = "".join(part.text for part in context.parts if not part.is_definition)
    tools = [part for part in context.parts if part.is_definition]
    return Prompt(
        folder, context._replace(parts=(*tools, Part(PartKind.SYSTEM, "system", None, resident)))
    )
