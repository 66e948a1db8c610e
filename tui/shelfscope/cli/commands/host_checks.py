"""`check --host`: what one host drops, cuts or hides."""

from argparse import Namespace

from shelfscope.analysis.advice.loose_skills import with_loose_skills
from shelfscope.analysis.checks.probe_findings import host_probe_findings, superseded
from shelfscope.base.findings import Finding
from shelfscope.catalog.search.ranking import MOST_HITS
from shelfscope.cli.commands.context import host_builder
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.snapshot import Snapshot


def under_one_host(
    args: Namespace, snapshot: Snapshot, folder: str, findings: list[Finding]
) -> list[Finding]:
    """`findings`, with the host's. With --ask, the probes run on its search, not on ours."""
    host_env = HostEnvironment(
        folder,
        FileCache(),
        model=args.model,
        args=tuple(args.host_args),
        window=snapshot.plan.context_window,
    )
    searches = {probe.ask: MOST_HITS for probe in snapshot.plan.probes}
    if not args.ask:
        host_env = with_loose_skills(host_env, snapshot)
    host = host_builder(args.host, host_env, args, searches)
    if host.capture:
        of_the_host = list(host_probe_findings(snapshot, host.context, host.capture.hits))
        findings = superseded(findings, of_the_host)
    # Loading the workspace reads the host's project files too. The host's wording is more exact.
    covered = {(f.file, f.line, f.code) for f in host.prediction.findings}
    return [*(f for f in findings if (f.file, f.line, f.code) not in covered), *host.findings]
