"""The commands for a code review: diff and hosts."""

import os
from argparse import Namespace

from shelfscope.analysis.advice.host_table import as_text, under_hosts
from shelfscope.analysis.advice.loose_skills import with_loose_skills
from shelfscope.analysis.changes.change import Change
from shelfscope.analysis.changes.compare import compare
from shelfscope.builders.catalog import CatalogBuilder
from shelfscope.builders.host import HostBuilder
from shelfscope.cli import output
from shelfscope.cli.opening import offline, opened
from shelfscope.gate.comment import comment
from shelfscope.hosts.environment import HostEnvironment, project_of
from shelfscope.prompts.context import Context
from shelfscope.sources.assemble import assemble
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.findings import as_prefix, in_order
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
        output.write(comment(change) if args.format == "markdown" else change.text())
    return int(args.exit_code and bool(change))


def _context(args: Namespace, snapshot: Snapshot) -> Context:
    if not args.host:
        return CatalogBuilder(snapshot).context
    folder, window = project_of(snapshot.plan.root), snapshot.plan.context_window
    host_env = HostEnvironment(folder, FileCache(), model=args.model, window=window)
    return HostBuilder.from_files(args.host, with_loose_skills(host_env, snapshot)).context


def _compared(args: Namespace, old: Snapshot, new: Snapshot, mirror: str = "") -> Change:
    """`mirror` is the scratch folder that holds the old side's checkout, if it came from git."""
    before, after = _context(args, old), _context(args, new)
    if args.host:
        # A host sends paths, so the old side must be seen as if it lay where the new one does.
        prefixes = (mirror, "") if mirror else (as_prefix(before.folder), as_prefix(after.folder))
        before = before.moved(*prefixes)._replace(folder=after.folder)
    return compare(before, after)


def hosts_command(args: Namespace) -> int:
    """Print each skill under every host."""
    snapshot = opened(args)
    window = args.context_window or snapshot.plan.context_window
    found = under_hosts(
        snapshot, HostEnvironment(project_of(snapshot.plan.root), FileCache(), window=window)
    )
    broken = in_order(problem for host in found.hosts for problem in host.broken)
    for problem in broken:
        output.say_finding(problem)
    if not args.json:
        output.write(as_text(found))
        return int(bool(broken))
    budgets = {}
    for host in found.hosts:
        limit, needed, unit = host.budget
        budgets[host.key] = {"budget": limit, "needed": needed, "unit": unit, "as_of": host.as_of}
    rows = []
    for skill in found.skills:
        row: dict[str, object] = {"name": skill.name, "source": skill.file}
        for host in found.hosts:
            entry = host.entry(skill)
            result = {"status": entry.status, "lost": entry.lost, "note": entry.cause.reason}
            row[host.key] = result | {"name": entry.name, "fix": entry.cause.fix}
        rows.append(row)
    output.write_json({"context_window": window, "hosts": budgets, "skills": rows})
    return int(bool(broken))
