"""What a host drops, cuts or hides, as findings."""

from shelfscope.base.findings import Finding, Severity
from shelfscope.hosts.protocol import Prediction
from shelfscope.prompts.context import Context
from shelfscope.sources.entries import Status

# These are only notes: the user asked for them, or they follow from using several hosts.
_NOTES = ("skill-hidden", "wrong-folder")
# These are errors: a fault in the skill keeps it from the model.
FAULTS = ("host-drops", "byte-order-mark", "misplaced-skill", "near-miss")


def host_findings(context: Context, prediction: Prediction) -> list[Finding]:
    """The problems in its settings files, and each entry that the model does not get whole."""
    findings = list(prediction.findings)
    for entry in context.entries:
        reason, fix, code, line, file, *_ = entry.cause
        fix = fix or "Nothing to fix, if that is what you meant."
        if code and entry.status is not Status.WHOLE:
            severity = Severity.WARNING
            if code in _NOTES:
                severity = Severity.NOTE
            elif code in FAULTS:
                severity = Severity.ERROR
            message = f"{entry.name} is {entry.status}: {reason}"
            size = len(entry.disclosure) if code == "host-cuts" else 0
            findings.append(
                Finding(
                    severity,
                    code,
                    file or entry.file,
                    line,
                    message,
                    fix,
                    None,
                    (entry.name,),
                    size,
                )
            )
    return findings
