"""What went wrong in a run, as findings with a line."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from shelfscope.analysis.runs.cache_breaks import BreakCause, CacheBreak
from shelfscope.core.errors import AxError
from shelfscope.prompts.request import SentTool
from shelfscope.runs.model import Call, CallResult, EventKind, Run, action_of
from shelfscope.runs.telemetry import Telemetry
from shelfscope.sources.findings import Finding, Severity
from shelfscope.sources.tools.definitions import ToolPlace, read_tool

_KEEP_THE_PREFIX = "Keep tools, instructions and the model unchanged within a run."
_BREAK_FIXES = {
    BreakCause.COMPACTION: "Smaller results, or a new run for each task, make compactions rarer.",
    BreakCause.EXPIRED: "After a long pause, a new run may cost less than going on.",
    BreakCause.UNKNOWN: "The record shows nothing to mend. A provider may drop a cache by itself.",
}


def diagnoses(run: Run, breaks: Mapping[int, CacheBreak]) -> list[Finding]:
    """In the order of the file. The reader's own problems are among them."""
    findings = list(run.problems)

    def add(code: str, line: int, message: str, fix: str) -> None:
        findings.append(Finding(Severity.WARNING, code, run.file, line, message, fix))

    for call_id, line in run.orphans:
        fix = (
            "A provider rejects this when the run is resumed. Remove the line, or restore its call."
        )
        add("orphan-result", line, f"no call asked for the result {call_id}", fix)
    # A followed run is diagnosed on every new line, and nearly all of its calls are sound.
    ok = CallResult.OK
    amiss = [call for call in run.calls if call.result is not ok or call.fault]
    for call in _passed_by(run, [call for call in amiss if not call.answered]):
        message = f"the run goes on with no result for {call.name} ({call.id})"
        fix = "It was interrupted, or its result was lost. Check whether it acted."
        add("unanswered-call", call.line, message, fix)
    failed, repeats = [call for call in amiss if call.failed], defaultdict(list)
    for call, made in zip(failed, run.details(failed), strict=True):
        repeats[action_of(call, made.args) or call.seq].append(call)
    for calls in repeats.values():
        if len(calls) > 1:
            message = (
                f"{calls[0].name} failed {len(calls)} times with the same "
                f"arguments, first at line {calls[0].line}"
            )
            add(
                "repeated-failure", calls[1].line, message, "Make its error say what to do instead."
            )
    # A host checks what it runs. Telemetry may come from a program that does not.
    suspects = run.calls if run.source == Telemetry.source else amiss
    for call, code, why in _against_the_tools_of_then(run, suspects):
        if code == "not-offered":
            fix = "Check that its server was connected, and what names it in the instructions."
            add(code, call.line, f"{call.name} was called, but was not offered at that turn", fix)
        else:
            message = f"the arguments of {call.name} did not fit its schema of that time{why}"
            add(
                code, call.line, message, "Make the schema and its descriptions say what is wanted."
            )
    for n, (cause, lost, detail) in breaks.items():
        message = f"turn {n} paid again for {lost:,} cached tokens ({cause}): {detail}"
        findings.append(
            Finding(
                Severity.NOTE,
                "cache-break",
                run.file,
                run.turns[n].line,
                message,
                _BREAK_FIXES.get(cause, _KEEP_THE_PREFIX),
            )
        )
    return sorted(findings, key=lambda finding: finding.line)


def _passed_by(run: Run, unanswered: list[Call]) -> list[Call]:
    """Those after which the run went on. A call in the last stretch may still be running."""
    if not unanswered:
        return []
    starts = (EventKind.TURN, EventKind.USER)
    went_on = max((event.line for event in run.events if event.kind in starts), default=0)
    return [call for call in unanswered if call.line < went_on or call.turn < len(run.turns) - 1]


def _against_the_tools_of_then(run: Run, calls: Sequence[Call]) -> Iterator[tuple[Call, str, str]]:
    """By the definitions where the record holds them, and else by what the host said."""
    for call in calls:
        offered = run.tools_at(run.turns[call.turn]) if 0 <= call.turn < len(run.turns) else None
        tool = next((tool for tool in offered or () if tool.name == call.name), None)
        misfits = _misfits(tool, run.details([call])[0].args) if tool else ""
        if misfits:
            yield call, "misfit-arguments", f": {misfits}"
        elif call.fault:
            yield call, call.fault, ""
        elif offered is not None and tool is None and call.result is not CallResult.REFUSED:
            yield call, "not-offered", ""


def _misfits(tool: SentTool, args: object) -> str:
    from shelfscope.core.schema.arguments import check_fit

    known = read_tool(json.loads(tool.text), ToolPlace("", 1), None).tool
    try:
        if known:
            check_fit(known.name, known.schema, args)
    except AxError as error:
        return error.subject.partition("do not fit: ")[2]
    return ""
