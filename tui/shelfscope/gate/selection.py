"""From all that was found to the findings that count."""

from collections.abc import Iterable, Iterator

from shelfscope.analysis.checks.plugins import plugin_of
from shelfscope.analysis.checks.report import check
from shelfscope.gate.scope import Scope
from shelfscope.sources.findings import Finding
from shelfscope.sources.plan import CheckSettings
from shelfscope.sources.snapshot import Snapshot

# These ask about the workspace as a whole, which still holds the files that are left out.
_OF_THE_WHOLE = ("probe-failed", "not-on-a-shelf")


def findings_in_scope(whole: Snapshot, narrowed: Snapshot, provider: str | None) -> list[Finding]:
    """The findings of loading and of the checks."""
    findings = list(check(narrowed, provider).findings)
    if narrowed is not whole and any(f.code in _OF_THE_WHOLE for f in findings):
        findings = [f for f in findings if f.code not in _OF_THE_WHOLE]
        findings += [f for f in check(whole).findings if f.code in _OF_THE_WHOLE]
    return list(_knowing_plugins(findings, narrowed))


def _knowing_plugins(findings: Iterable[Finding], snapshot: Snapshot) -> Iterator[Finding]:
    """Hosts put a plugin's name in front of its skills', so those of two plugins do not clash."""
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
                f"another plugin has a skill named {winner.name}; both "
                "load, under their plugins' names"
            )
            fix, subject = "Ask for it by its full name.", (winner.name,)
            yield finding._replace(code="ambiguous-name", message=message, fix=fix, subject=subject)
        else:
            yield finding


def counted(findings: Iterable[Finding], scope: Scope, settings: CheckSettings) -> list[Finding]:
    """Less what is left out or ignored, and at the configured severities."""
    severities = dict(settings.severities)
    return [
        finding._replace(severity=severities.get(finding.code, finding.severity))
        for finding in findings
        if finding.code not in settings.ignore and scope.holds(finding.file)
    ]
