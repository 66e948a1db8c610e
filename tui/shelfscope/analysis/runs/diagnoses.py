"""What went wrong in a run, as findings that point to lines of its file."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from shelfscope.analysis.runs.cache_breaks import BreakCause, CacheBreak
from shelfscope.prompts.request import SentTool
from shelfscope.runs.model import Call, CallResult, EventKind, Run, action_of
from shelfscope.runs.traces.reader import Telemetry
from shelfscope.sources.findings import Finding, Severity
from shelfscope.sources.tools.definitions import ToolPlace, read_tool

_DEFAULT_BREAK_FIX = "Keep tools, instructions and the model unchanged within a run."
_BREAK_FIXES = {
    BreakCause.COMPACTION: "Smaller results, or a new run for each task, make compactions rarer.",
    BreakCause.EXPIRED: "After a long pause, a new run may cost less than continuing.",
    BreakCause.UNKNOWN: "The record shows nothing to fix. A provider may drop a cache at any time.",
}
_FIXES = {
    "orphan-result": (
        "A provider rejects this when the run is resumed. Remove the line, or restore its call."
    ),
    "unanswered-call": "It was interrupted, or its result was lost. Check whether it took effect.",
    "repeated-failure": "Make the tool's error message say what to do instead.",
    "not-offered": "Check that its server was connected, and whether the instructions mention it.",
    "misfit-arguments": "Make the tool's schema and descriptions say which arguments it expects.",
}


def diagnoses(run: Run, breaks: Mapping[int, CacheBreak]) -> list[Finding]:
    """The run's findings in line order, including the problems met while reading it."""
    # This runs for every new line of a followed run, and nearly all calls succeed.
    ok = CallResult.OK
    suspect = [call for call in run.calls if call.result is not ok or call.fault]
    # A host validates every call itself. A trace may come from a program that does not.
    to_validate = run.calls if run.source == Telemetry.source else suspect
    findings = [
        *run.problems,
        *(
            _warning(run, "orphan-result", line, f"the result {id_} matches no call", id_)
            for id_, line in run.orphans
        ),
        *_unanswered_calls(run, [call for call in suspect if not call.answered]),
        *_repeated_failures(run, [call for call in suspect if call.failed]),
        *_invalid_calls(run, to_validate),
    ]
    for n, (cause, lost, detail) in breaks.items():
        message = f"turn {n} paid again for {lost:,} cached tokens ({cause}): {detail}"
        fix, line = _BREAK_FIXES.get(cause, _DEFAULT_BREAK_FIX), run.turns[n].line
        findings.append(
            Finding(Severity.NOTE, "cache-break", run.file, line, message, fix, subject=(cause,))
        )
    return sorted(findings, key=lambda finding: finding.line)


def _warning(run: Run, code: str, line: int, message: str, *subject: str) -> Finding:
    return Finding(Severity.WARNING, code, run.file, line, message, _FIXES[code], subject=subject)


def _unanswered_calls(run: Run, calls: Sequence[Call]) -> Iterator[Finding]:
    """A call after the last turn or user message may still be running, so it is not reported."""
    if not calls:
        return
    starts = (EventKind.TURN, EventKind.USER)
    last_start = max((event.line for event in run.events if event.kind in starts), default=0)
    for call in calls:
        if call.line < last_start or call.turn < len(run.turns) - 1:
            message = f"the run continues with no result for {call.name} ({call.id})"
            yield _warning(run, "unanswered-call", call.line, message, call.name, call.id)


def _repeated_failures(run: Run, failed: Sequence[Call]) -> Iterator[Finding]:
    by_action = defaultdict(list)
    for call, detail in zip(failed, run.details(failed), strict=True):
        by_action[action_of(call, detail.args) or call.seq].append(call)
    for first, *repeats in by_action.values():
        if repeats:
            message = (
                f"{first.name} failed {len(repeats) + 1} times with the same "
                f"arguments, first at line {first.line}"
            )
            yield _warning(run, "repeated-failure", repeats[0].line, message, first.name)


def _invalid_calls(run: Run, calls: Sequence[Call]) -> Iterator[Finding]:
    """Checks each call against its turn's recorded tools, or else reports the host's own error."""
    for call in calls:
        offered = run.tools_at(run.turns[call.turn]) if 0 <= call.turn < len(run.turns) else None
        tool = next((tool for tool in offered or () if tool.name == call.name), None)
        errors = _schema_errors(tool, run.details([call])[0].args) if tool else []
        is_missing = offered is not None and not tool and call.result is not CallResult.REFUSED
        if errors or call.fault == "misfit-arguments":
            message = f"the arguments of {call.name} did not fit the schema that it had then"
            message += f": {'; '.join(errors)}" if errors else ""
            yield _warning(run, "misfit-arguments", call.line, message, call.name)
        elif call.fault or is_missing:
            message = f"{call.name} was called, but was not offered at that turn"
            yield _warning(run, "not-offered", call.line, message, call.name)


def _schema_errors(tool: SentTool, args: object) -> list[str]:
    """Empty if the arguments fit, or if the schema cannot be used to check them."""
    from shelfscope.core.schema.arguments import argument_errors
    from shelfscope.core.schema.helper_process import HelperFailed
    from shelfscope.core.schema.validation import BrokenSchema

    known = read_tool(json.loads(tool.text), ToolPlace("", 1), None).tool
    try:
        return argument_errors(known.schema, args) if known else []
    except (BrokenSchema, HelperFailed):
        return []
