"""The `hosts` command: one table for all the hosts."""

from argparse import Namespace

from shelfscope.analysis.advice.host_table import as_text, under_hosts
from shelfscope.cli import output
from shelfscope.cli.opening import opened
from shelfscope.hosts.environment import HostEnvironment, project_of
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.findings import in_order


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
