"""The `why` command: what each host does with one skill, tool or file, and why."""

import os
import textwrap
from argparse import Namespace
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from shelfscope.analysis.advice.loose_skills import has_own_catalog
from shelfscope.analysis.answers.recent_use import recent_runs
from shelfscope.analysis.answers.recorded_tools import RecordedTool, recorded_tools, tool_names
from shelfscope.analysis.answers.treatment import Explanation, Treatment
from shelfscope.analysis.answers.why import Explainer
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.base.errors import AxError
from shelfscope.base.findings import Severity
from shelfscope.base.text import count, one_line
from shelfscope.cli import output
from shelfscope.cli.commands.context import host_environment
from shelfscope.cli.opening import opened
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.in_use import hosts_in_use
from shelfscope.prompts.context import CATALOG
from shelfscope.sources.entries import Status

_MOST_LINES, _MOST_FAILURES = 12, 3


def why_command(args: Namespace) -> int:
    """The exit status is 1 if nothing has the name, or if a settings file does not parse."""
    snapshot = opened(args, quiet=not args.connect)
    is_recording = snapshot.plan.run_files and any(map(os.path.isfile, args.paths))
    host_env = host_environment(args, "." if is_recording else None)
    hosts = [HostBuilder.from_files(name, host_env, args.timeout) for name in registry.names()]
    wanted = [args.host] if args.host else hosts_in_use(host_env)
    if args.ask:
        hosts = [_asked_if_possible(host) if host.name in wanted else host for host in hosts]
    runs = recent_runs(host_env, registry.names(), snapshot.plan.run_files, args.everywhere)
    own = snapshot if has_own_catalog(snapshot, host_env) else None
    explainer = Explainer(hosts, own, runs, was_asked=args.ask)
    is_broken = _say_faults([host for host in hosts if host.name in wanted])

    name, programs = args.subject.strip(), () if args.host else runs.of_programs
    recorded = list(recorded_tools(name, programs, host_env))
    try:
        found = explainer.explain(name, args.host, tool_names(programs))
    except AxError:
        if not recorded:
            raise
        found = Explanation(name, [], [], recorded[0].try_command)
    if args.json:
        rivals = [{"name": rival.name, "source": rival.file} for rival in found.rivals]
        rows = [row.to_json() for row in (*found.treatments, *(r.treatment for r in recorded))]
        output.write_json({"name": name, "hosts": rows, "rivals": rivals, "try": found.try_command})
        return int(is_broken)

    shown = {args.host} if args.host else _worth_showing(found, explainer.in_use)
    asked = {host.name for host in hosts if host.capture}
    lines = [
        *_host_lines([r for r in found.treatments if r.host in shown], explainer, host_env, asked),
        *(line for tool in recorded for line in _recorded_lines(tool, host_env)),
        *_closing_lines(found, shown),
    ]
    output.write("".join(f"{line}\n" for line in lines))
    return int(is_broken)


def _asked_if_possible(host: HostBuilder) -> HostBuilder:
    try:
        return host.asked()
    except AxError as error:
        output.say(f"Only predicted: cannot {error.action}: {error.subject}. {error.recovery}")
        return host


def _say_faults(hosts: Sequence[HostBuilder]) -> bool:
    """Print the errors in the hosts' settings, and return whether a file does not parse."""
    broken = [problem for host in hosts for problem in host.prediction.broken]
    bad_servers = [
        finding
        for host in hosts
        for finding in host.prediction.findings
        if finding.code == "bad-server" and finding.severity is Severity.ERROR
    ]
    for problem in dict.fromkeys([*broken, *bad_servers]):
        output.say_finding(problem)
    return bool(broken)


def _worth_showing(found: Explanation, in_use: Sequence[str]) -> set[str]:
    """The Catalog and the hosts in use. With no host in use, all, unless the Catalog answers."""
    is_in_catalog = any(
        row.host == CATALOG and (row.source or row.status is Status.AT_RISK)
        for row in found.treatments
    )
    if in_use or is_in_catalog:
        return {CATALOG, *in_use}
    return {CATALOG, *registry.names()}


def _host_lines(
    rows: Sequence[Treatment],
    explainer: Explainer,
    host_env: HostEnvironment,
    asked: Container[str],
) -> Iterator[str]:
    """Hosts that treat the thing alike are named together."""
    alike = defaultdict(list)
    for row in rows:
        alike[row._replace(host=row.host if row.used is not None else "")].append(row.host)
    for row, hosts in alike.items():
        who = ", ".join("The Catalog" if h == CATALOG else registry.title(h) for h in hosts)
        evidence = {"captured" if h in asked else "predicted" for h in hosts if h != CATALOG}
        if evidence:
            who += f" ({', '.join(sorted(evidence))})"
        yield from _row_lines(who, row, explainer.use_text(row), host_env)


def _recorded_lines(tool: RecordedTool, host_env: HostEnvironment) -> Iterator[str]:
    row = tool.treatment
    used = "" if row.used is None else f"{count(row.used, 'time')} in {tool.scope}"
    return _row_lines(f"{tool.program or 'Your agent'} (recorded)", row, used, host_env)


def _row_lines(who: str, row: Treatment, used: str, host_env: HostEnvironment) -> Iterator[str]:
    yield one_line(f"{who}: {row.kind} {row.name} is {row.word}")
    lines = row.text.strip("\n").split("\n") if row.text else []
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"… {len(lines) - _MOST_LINES:,} more lines; --json has them all"]
    failures = [f"{count(times, 'time')}: {message}" for message, times in row.failures]
    if len(failures) > _MOST_FAILURES:
        others = sum(times for _, times in row.failures[_MOST_FAILURES:])
        failures[_MOST_FAILURES:] = [f"{count(others, 'time')} with other messages"]
    facts: dict[str, Sequence[str | None]] = {
        "cause": [row.reason and f"{row.reason}."],
        "fix": [row.fix],
        "gets": lines,
        "file": [row.source and f"{host_env.shown(row.source)}:{row.line}".removesuffix(":1")],
        "used": [used],
        "fails": failures,
    }
    for label, values in facts.items():
        for n, value in enumerate(values if any(values) else ()):
            yield f"  {'' if n else label:<6}{value}"
    yield ""


def _closing_lines(found: Explanation, shown: Container[str]) -> Iterator[str]:
    for n, rival in enumerate(found.rivals):
        about = textwrap.shorten(rival.disclosure, 70, placeholder="…")
        yield one_line(f"{'' if n else 'Rivals':<8}{rival.name}: {about}")
    if found.try_command:
        yield one_line(f"To prove a fix: {found.try_command}")
    if any(row.host not in shown for row in found.treatments):
        yield "Hosts that you do not use are not shown. --host NAME answers for any one."
