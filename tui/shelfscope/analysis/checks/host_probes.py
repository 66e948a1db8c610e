"""Probes, run through a host's own tool search."""

from collections.abc import Iterator, Mapping, Sequence

from shelfscope.analysis.checks.probes import ProbeResult, expected_entry, subject_of, why_it_missed
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.text import clip, snake_case
from shelfscope.catalog.index import Listed
from shelfscope.hosts.tool_names import ToolNames
from shelfscope.prompts.context import Context
from shelfscope.sources.entries import PartKind
from shelfscope.sources.snapshot import Snapshot


def _is_expected(expected: str, name: str) -> bool:
    """`name` is the host's. A probe may give that name, ours, or the tool's without its server."""
    expected = snake_case(expected)
    return snake_case(ToolNames([expected]).our_name(name.lower())) == expected


def host_probe_findings(
    snapshot: Snapshot, context: Context, hits: Mapping[str, Sequence[str]] | None
) -> Iterator[Finding]:
    """`hits` is None if the host, with this model, has no search."""
    for probe in filter(lambda probe: probe.expect, snapshot.plan.probes):
        ours, start = expected_entry(snapshot, probe), f"the probe {clip(probe.ask, 80)!r}"
        if hits is None or (ours and ours.kind == "skill"):
            why = "has no tool search with this model" if hits is None else "does not search skills"
            message = f"{start} was skipped: {context.title} {why}"
            yield Finding(
                Severity.NOTE,
                "probe-skipped",
                probe.file,
                probe.line,
                message,
                "`check` without --ask runs it through the Catalog's search.",
                subject=subject_of(probe)[:1],
            )
            continue
        listed = hits.get(probe.ask, ())
        result = ProbeResult(
            probe,
            next((n for n, name in enumerate(listed, 1) if _is_expected(probe.expect, name)), None),
            listed,
        )
        if not result.passed:
            candidates = (
                Listed("tool", e.name, e.disclosure)
                for e in context.entries
                if e.kind is PartKind.TOOL and e.disclosure and _is_expected(probe.expect, e.name)
            )
            place = f"puts it at rank {result.rank}" if result.rank else "does not list it"
            message = (
                f"{start} expects {probe.expect} within {probe.within}, "
                f"but {context.title}'s search {place}"
            )
            message = "; ".join(
                filter(None, [message, why_it_missed(result, ours or next(candidates, None))])
            )
            fix = "Add the words that users would search for to the tool's name or description."
            yield Finding(
                Severity.ERROR,
                "probe-failed",
                probe.file,
                probe.line,
                message,
                fix,
                subject=subject_of(probe),
            )
