"""The findings that cost more than loading does: schemas, providers and probes."""

from collections.abc import Callable
from typing import NamedTuple

from shelfscope.analysis import probes
from shelfscope.analysis.probes import ProbeResult
from shelfscope.core.jsontext import pointer
from shelfscope.prompts.provider_rules import provider_findings
from shelfscope.sources.findings import Finding, Severity, in_order
from shelfscope.sources.snapshot import Snapshot
from shelfscope.sources.tools import ToolDoc


class Report(NamedTuple):
    """`found` is what the checks found, and `findings` is that with the findings of loading."""

    findings: tuple[Finding, ...] = ()
    found: tuple[Finding, ...] = ()
    probes: tuple[ProbeResult, ...] = ()


def check(
    snapshot: Snapshot, provider: str | None = None, pause: Callable[[], None] = lambda: None
) -> Report:
    """`pause` is called between steps, so that a caller can give way, or give up by raising."""
    from shelfscope.core.schema.soundness import fault

    findings = []
    for entry in snapshot.admitted.values():
        if isinstance(doc := entry.doc, ToolDoc) and doc.tool:
            pause()
            if found := fault(doc.tool.schema):
                file, line, at = doc.place
                at += pointer(doc.schema_key) + found.pointer
                message = f"{doc.name} has a broken schema: {found.message} (at {at})"
                fix = "Mend the schema: until then, every call to the tool is refused."
                findings.append(Finding(Severity.ERROR, "bad-schema", file, line, message, fix, at))
    if provider:
        pause()
        findings += provider_findings(snapshot, provider)
    results = []
    for probe in snapshot.plan.probes:
        pause()
        results.append(probes.ask(snapshot, probe))
    findings += [probes.failure(snapshot, result) for result in results if not result.passed]
    return Report(in_order([*snapshot.findings, *findings]), tuple(findings), tuple(results))
