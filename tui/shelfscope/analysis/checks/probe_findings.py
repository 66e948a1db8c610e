"""The findings about a probe, whether `describe`, a host's search or a model answered it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from shelfscope.analysis.checks.probes import (
    ProbeResult,
    expected_entry,
    host_result,
    is_named,
    why_it_missed,
)
from shelfscope.base.errors import nearest
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.text import clip
from shelfscope.catalog.index import Listed
from shelfscope.prompts.context import Context
from shelfscope.sources.entries import PartKind
from shelfscope.sources.plan import Probe
from shelfscope.sources.snapshot import Snapshot

FAILED = "probe-failed"
SKIPPED = "probe-skipped"


def failed(probe: Probe, how: str, fix: str, wrong_pick: str | None = None) -> Finding:
    """The finding for a probe that failed. `how` ends the sentence "the probe … ".

    `wrong_pick` tells apart the findings for each name in the probe's `never`, and for its `says`.
    """
    finding = _finding(Severity.ERROR, FAILED, probe, how, fix)
    if wrong_pick:
        return finding._replace(subject=(*finding.subject, wrong_pick))
    return finding


def skipped(probe: Probe, why: str, fix: str, severity: Severity) -> Finding:
    """The finding for a probe that neither passed nor failed. `why` is like `how` in `failed`."""
    return _finding(severity, SKIPPED, probe, why, fix)


def _finding(severity: Severity, code: str, probe: Probe, what: str, fix: str) -> Finding:
    title = clip(probe.title, 80)
    message = f"the probe {title!r} {what}"
    subject = (title, probe.expect)
    return Finding(severity, code, probe.file, probe.line, message, fix, subject=subject)


def _search_missed(result: ProbeResult, search: str, expected: Listed | None, fix: str) -> Finding:
    """The finding for a search that did not rank the expected entry high enough."""
    probe = result.probe
    place = "does not list it" if result.rank is None else f"puts it at rank {result.rank}"
    how = f"expects {probe.expect} within {probe.within}, but {search} {place}"
    if why := why_it_missed(result, expected):
        how += f"; {why}"
    return failed(probe, how, fix)


def describe_missed(snapshot: Snapshot, result: ProbeResult) -> Finding:
    """The finding for a probe that did not pass through the Catalog's `describe`."""
    expect = result.probe.expect
    fix = f"Add the words that users would search for to the description of {expect}."
    named = [entry for entry in snapshot.entries if expect in (entry.name, entry.label)]
    if not named:
        fix = "Correct `expect`: no entry has that name."
        for close in nearest(expect, {entry.name for entry in snapshot.entries}, limit=1):
            fix += f" Did you mean {close!r}?"
    elif not named[0].admitted:
        fix = f"Get it into the Catalog first. It is {named[0].word}: {named[0].cause.reason}."
    return _search_missed(result, "describe", expected_entry(snapshot, result.probe), fix)


def host_probe_findings(
    snapshot: Snapshot, context: Context, hits: Mapping[str, Sequence[str]] | None
) -> Iterator[Finding]:
    """The findings of the probes on a host's own tool search.

    `hits` is what that search gave for each query. It is None if the host has no search.
    """
    for probe in snapshot.plan.probes:
        if not probe.expect:
            continue
        ours = expected_entry(snapshot, probe)
        if hits is None:
            yield _skipped_by_host(probe, f"{context.title} has no tool search with this model")
        elif ours and ours.kind == "skill":
            yield _skipped_by_host(probe, f"{context.title} does not search skills")
        elif not (result := host_result(probe, hits.get(probe.ask, ()))).passed:
            fix = "Add the words that users would search for to the tool's name or description."
            expected = ours or _host_tool(context, probe.expect)
            yield _search_missed(result, f"{context.title}'s search", expected, fix)


def _skipped_by_host(probe: Probe, why: str) -> Finding:
    fix = "`check` without --ask runs it through the Catalog's search."
    finding = skipped(probe, f"was skipped: {why}", fix, Severity.NOTE)
    # Users' baselines know this note by the query alone.
    return finding._replace(subject=finding.subject[:1])


def _host_tool(context: Context, name: str) -> Listed | None:
    for entry in context.entries:
        if entry.kind is PartKind.TOOL and entry.disclosure and is_named(entry.name, name):
            return Listed("tool", entry.name, entry.disclosure)
    return None


def superseded(earlier: Iterable[Finding], newer: Sequence[Finding]) -> list[Finding]:
    """The `earlier` findings, with those about probes replaced by the `newer` ones.

    A note that a probe does not apply to the newer run leaves its earlier failure standing.
    """
    not_applicable = {(f.file, f.line) for f in newer if f.severity is Severity.NOTE}
    kept = [
        finding
        for finding in earlier
        if finding.code not in (FAILED, SKIPPED) or (finding.file, finding.line) in not_applicable
    ]
    return [*kept, *newer]
