"""What a host drops, cuts or hides, as findings."""

from shelfscope.hosts.protocol import Prediction
from shelfscope.prompts.context import Context
from shelfscope.sources.entries import Status
from shelfscope.sources.findings import Finding, Severity

# The user asked for these, or they follow from having several hosts: worth knowing, not mending.
_NOTES = ("skill-hidden", "wrong-folder")
# A skill is lost to these by a fault in it.
FAULTS = ("host-drops", "byte-order-mark", "misplaced-skill", "near-miss")


def host_findings(context: Context, seen: Prediction) -> list[Finding]:
    """A skill that is lost by a fault is an error. A cut is a warning."""
    findings = list(seen.findings)
    for entry in context.entries:
        reason, fix, code, line = entry.cause
        if code and entry.status is not Status.WHOLE:
            severity = Severity.WARNING
            if code in _NOTES:
                severity = Severity.NOTE
            elif code in FAULTS:
                severity = Severity.ERROR
            message = f"{entry.name} is {entry.status}: {reason}"
            findings.append(Finding(severity, code, entry.file, line, message, fix))
    return findings
