"""The commands for a code review and for CI: check, diff and hosts."""

import os
from argparse import Namespace
from collections.abc import Iterable

from shelfscope.analysis import changes
from shelfscope.analysis.checks import check
from shelfscope.analysis.listings import as_text, under_hosts
from shelfscope.cli import output
from shelfscope.cli.opening import offline, opened
from shelfscope.core.text import count
from shelfscope.hosts.place import Place, project_of
from shelfscope.sources.assemble import assemble
from shelfscope.sources.findings import Finding, Severity, finding_text, tally
from shelfscope.sources.gitrev import at_revision
from shelfscope.sources.tomltext import ConfigError
from shelfscope.sources.workspace import existing


def _write_findings(findings: Iterable[Finding]) -> None:
    output.write_json([f._replace(file=output.here(f.file))._asdict() for f in findings])


def check_command(args: Namespace) -> int:
    """Print the findings."""
    try:
        snapshot = opened(args, quiet=True)
    except ConfigError as error:
        if args.json:
            _write_findings([error.finding])
        raise
    findings = check(snapshot, args.provider).findings
    if args.json:
        _write_findings(findings)
    else:
        output.write("".join(finding_text(finding, os.getcwd()) + "\n" for finding in findings))
        output.say(f"{count(len(snapshot.entries), 'entry', 'entries')}: {tally(findings)}")
    return int(any(finding.severity == Severity.ERROR for finding in findings))


def diff_command(args: Namespace) -> int:
    """Print what changed for the model."""
    if args.git:
        new = opened(args)
        with at_revision(args.git, existing(args.paths)) as paths:
            # An old revision's commands are not run: it gets the lists that the servers give today.
            old = assemble(offline(args, paths).workspace, new.options, new.live)
    else:
        old, new = opened(args, args.paths[:1], quiet=True), opened(args, args.paths[1:])
    change = changes.compare(old, new)
    if args.json:
        output.write_json(change.to_json())
    else:
        output.write(changes.change_text(change))
    return int(args.exit_code and bool(change))


def hosts_command(args: Namespace) -> int:
    """Print each skill under every host."""
    snapshot = opened(args)
    window = args.context_window or snapshot.plan.context_window
    found = under_hosts(snapshot, Place(project_of(snapshot.plan.root), window=window))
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
