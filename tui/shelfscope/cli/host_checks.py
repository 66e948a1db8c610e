"""`check --host`: what one host drops, cuts or hides."""

from argparse import Namespace

from shelfscope.analysis.host_findings import host_findings
from shelfscope.analysis.listings import with_loose_skills
from shelfscope.cli.context import host_context
from shelfscope.hosts.place import Place
from shelfscope.sources.findings import Finding
from shelfscope.sources.snapshot import Snapshot


def under_one_host(
    args: Namespace, snapshot: Snapshot, folder: str, findings: list[Finding]
) -> list[Finding]:
    """`findings`, with the host's."""
    place = Place(
        folder, model=args.model, args=tuple(args.host_args), window=snapshot.plan.context_window
    )
    context, seen, _ = host_context(
        args.host, place if args.ask else with_loose_skills(place, snapshot), args
    )
    return [*findings, *host_findings(context, seen)]
