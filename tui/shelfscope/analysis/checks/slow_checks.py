"""The checks that are too slow for every load: on skills, tools, providers and probes."""

from collections.abc import Callable
from typing import NamedTuple

from shelfscope.analysis.checks import probes
from shelfscope.analysis.checks.descriptions import description_findings
from shelfscope.analysis.checks.plugins import plugin_findings
from shelfscope.analysis.checks.probe_findings import describe_missed
from shelfscope.analysis.checks.probes import ProbeResult
from shelfscope.analysis.checks.skills import skill_findings
from shelfscope.base.findings import Finding, in_order
from shelfscope.prompts.provider_rules import provider_findings
from shelfscope.sources.snapshot import BUILT_IN, Snapshot
from shelfscope.sources.tools.definitions import ToolDoc


class CheckResults(NamedTuple):
    """The results of the slow checks.

    `found` is what the checks found, and `findings` is that with the findings of loading.
    """

    findings: tuple[Finding, ...] = ()
    found: tuple[Finding, ...] = ()
    probes: tuple[ProbeResult, ...] = ()


def check(
    snapshot: Snapshot, provider: str | None = None, pause: Callable[[], None] = lambda: None
) -> CheckResults:
    """Run the slow checks.

    `pause` is called between steps, so that a caller can let other work run, or cancel.
    """
    findings: list[Finding] = []
    plan, skills = snapshot.plan, []
    for entry in snapshot.entries:
        pause()
        if isinstance(entry.doc, ToolDoc):
            findings += _of_tool(entry.doc, provider) if entry.admitted else ()
        elif entry.doc and entry.doc.entry:
            findings += skill_findings(entry.doc, plan.root)
            if entry.admitted:
                skills.append(entry.doc)
    findings += description_findings(skills, plan.root)
    findings += [finding for file in plan.plugin_files for finding in plugin_findings(file)]
    if provider:
        pause()
        findings += provider_findings(snapshot, provider)
    results = []
    for probe in filter(lambda probe: probe.expect, plan.probes):
        pause()
        results.append(probes.ask(snapshot, probe))
    findings += [describe_missed(snapshot, result) for result in results if not result.passed]
    if plan.turn_probes:
        # The readers of runs are slow to import, and most workspaces do not need them here.
        from shelfscope.analysis.checks.probed_turns import turn_findings

        for probe in plan.turn_probes:
            pause()
            findings += turn_findings(probe)
    return CheckResults(in_order([*snapshot.findings, *findings]), tuple(findings), tuple(results))


def _of_tool(doc: ToolDoc, provider: str | None) -> tuple[Finding, ...]:
    if doc.file == BUILT_IN:
        return ()
    # jsonschema is slow to import, and a folder with only skills does not need it.
    from shelfscope.analysis.tool_checks import tool_findings

    return tool_findings(doc, provider)
