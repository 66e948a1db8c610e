"""The commands for a code review: diff and hosts."""

import os
from argparse import Namespace

from shelfscope.analysis.advice.host_table import as_text, under_hosts
from shelfscope.analysis.advice.loose_skills import with_loose_skills
from shelfscope.analysis.changes import compare as changes
from shelfscope.analysis.changes.context_changes import ContextChange, compare_contexts, moved
from shelfscope.cli import output
from shelfscope.cli.opening import offline, opened
from shelfscope.gate.comment import comment
from shelfscope.hosts.environment import HostEnvironment, project_of
from shelfscope.hosts.prediction import predict, predicted_context
from shelfscope.sources.assemble import assemble
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.findings import as_prefix
from shelfscope.sources.gitrev import at_revision
from shelfscope.sources.snapshot import Snapshot
from shelfscope.sources.workspace import existing


def diff_command(args: Namespace) -> int:
    """Print what changed for the model."""
    if args.git:
        paths = existing(args.paths)
        new = opened(args, list(map(os.path.realpath, paths)) if args.host else paths)
        with at_revision(args.git, paths) as revision:
            # An old revision's commands are not run: it gets the lists that the servers give today.
            old = assemble(offline(args, revision.paths).workspace, new.options, new.live)
            change = _compared(args, old, new, revision.mirror)
    else:
        change = _compared(
            args, opened(args, args.paths[:1], quiet=True), opened(args, args.paths[1:])
        )
    if args.json or args.format == "json":
        output.write_json(change.to_json())
    else:
        output.write(comment(change) if args.format == "markdown" else changes.change_text(change))
    return int(args.exit_code and bool(change))


def _compared(
    args: Namespace, old: Snapshot, new: Snapshot, mirror: str = ""
) -> changes.Change | ContextChange:
    if not args.host:
        return changes.compare(old, new)
    folders, contexts = [project_of(side.plan.root) for side in (old, new)], []
    for side, folder in zip((old, new), folders, strict=True):
        host_env = with_loose_skills(
            HostEnvironment(folder, FileCache(), model=args.model, window=side.plan.context_window),
            side,
        )
        contexts.append(predicted_context(args.host, predict(args.host, host_env)))
    if mirror:
        before = moved(contexts[0], mirror, "")
    else:
        before = moved(contexts[0], *map(as_prefix, folders))
    return compare_contexts(before, contexts[1], folders[1])


def hosts_command(args: Namespace) -> int:
    """Print each skill under every host."""
    snapshot = opened(args)
    window = args.context_window or snapshot.plan.context_window
    found = under_hosts(
        snapshot, HostEnvironment(project_of(snapshot.plan.root), FileCache(), window=window)
    )
    if not args.json:
        output.write(as_text(found))
        return 0
    budgets = {}
    for host in found.hosts:
        limit, needed, unit = host.budget
        budgets[host.key] = {"budget": limit, "needed": needed, "unit": unit, "as_of": host.as_of}
    rows = []
    for skill in found.skills:
        row: dict[str, object] = {"name": skill.name, "source": skill.file}
        for host in found.hosts:
            account = host.account(skill)
            fate = {"status": account.status, "lost": account.lost, "note": account.cause.reason}
            row[host.key] = fate | {"name": account.name, "fix": account.cause.fix}
        rows.append(row)
    output.write_json({"context_window": window, "hosts": budgets, "skills": rows})
    return 0
