"""Selects the findings that `check` reports."""

from collections.abc import Iterable, Iterator

from shelfscope.analysis.checks.plugins import plugin_of
from shelfscope.analysis.checks.slow_checks import check
from shelfscope.base.findings import Finding
from shelfscope.gate.scope import Scope
from shelfscope.sources.plan import CheckSettings
from shelfscope.sources.snapshot import Snapshot

# These checks need the whole workspace, including the files that are skipped.
_WORKSPACE_CODES = ("probe-failed", "not-on-a-shelf")


def findings_in_scope(whole: Snapshot, narrowed: Snapshot, provider: str | None) -> list[Finding]:
    """The findings from loading and checking `narrowed`, the part of `whole` that is in scope."""
    findings = list(check(narrowed, provider).findings)
    if narrowed is not whole and any(f.code in _WORKSPACE_CODES for f in findings):
        findings = [f for f in findings if f.code not in _WORKSPACE_CODES]
        findings += [f for f in check(whole).findings if f.code in _WORKSPACE_CODES]
    return list(_without_plugin_shadowing(findings, narrowed))


def _without_plugin_shadowing(findings: Iterable[Finding], snapshot: Snapshot) -> Iterator[Finding]:
    """Hosts prefix a skill's name with its plugin's, so one plugin cannot shadow another."""
    plugins, names = (
        snapshot.plan.plugin_files,
        {entry.file: entry.name for entry in snapshot.entries},
    )
    for finding in findings:
        winner = (
            snapshot.admitted.get(("skill", names[finding.file]))
            if finding.code == "shadowed"
            else None
        )
        if winner and plugin_of(finding.file, plugins) != plugin_of(winner.file, plugins):
            message = (
                f"another plugin also has a skill named {winner.name}; "
                "hosts load both, each prefixed with its plugin's name"
            )
            fix, subject = "Refer to it as `<plugin>:<skill>`.", (winner.name,)
            yield finding._replace(code="ambiguous-name", message=message, fix=fix, subject=subject)
        else:
            yield finding


def apply_settings(
    findings: Iterable[Finding], scope: Scope, settings: CheckSettings
) -> list[Finding]:
    """Drop findings that are out of scope or ignored, and apply the configured severities."""
    severities = dict(settings.severities)
    return [
        finding._replace(severity=severities.get(finding.code, finding.severity))
        for finding in findings
        if finding.code not in settings.ignore
        # A crash points into the server's source, which may be an ignored build folder.
        and (scope.includes(finding.file) or finding.code == "server-failed")
    ]
