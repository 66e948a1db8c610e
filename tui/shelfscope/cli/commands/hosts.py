"""The `hosts` command: one table for all the hosts."""

from argparse import Namespace

from shelfscope.analysis.advice.host_table import KINDS, as_text, under_hosts
from shelfscope.analysis.advice.loose_skills import has_own_catalog
from shelfscope.base.findings import in_order
from shelfscope.cli import output
from shelfscope.cli.opening import opened
from shelfscope.hosts.environment import HostEnvironment, project_of
from shelfscope.sources.file_cache import FileCache


def hosts_command(args: Namespace) -> int:
    """Print each skill, instruction file, server, agent and hook under every host."""
    snapshot = opened(args, quiet=not args.connect)
    window = args.context_window or snapshot.plan.context_window
    host_env = HostEnvironment(project_of(snapshot.plan.root), FileCache(), window=window)
    has_column = args.json or has_own_catalog(snapshot, host_env)
    found = under_hosts(snapshot if has_column else None, host_env)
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
    rows: dict[str, list[object]] = {key: [] for key in KINDS.values()}
    for row in found.rows:
        fields: dict[str, object] = {"name": row.name, "source": row.file}
        for host in found.hosts:
            entry = host.entry(row)
            result = {"status": entry.status, "lost": entry.lost, "note": entry.cause.reason}
            fields[host.key] = result | {
                "name": entry.name,
                "fix": entry.cause.fix,
                "off": entry.is_off,
            }
        rows[KINDS[row.kind]].append(fields)
    output.write_json({"context_window": window, "hosts": budgets, **rows})
    return int(bool(broken))
