"""What went wrong in a run, as findings that point to lines of its file."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from shelfscope.analysis.runs.cache_breaks import CacheBreak
from shelfscope.analysis.runs.loops import Loop, is_cut_off, repeated_failures
from shelfscope.analysis.runs.problems import history, never_cached, no_usage, sent, stops
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.jsontext import dig
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip
from shelfscope.hosts import registry
from shelfscope.prompts.prices import Rates
from shelfscope.prompts.request import SentTool
from shelfscope.runs.abandoned_calls import abandoned_calls
from shelfscope.runs.model import Call, CallResult, Event, EventKind, Run, answer_text
from shelfscope.runs.record_lines import parse
from shelfscope.sources.tools.definitions import ToolPlace, read_tool

_FIXES = {
    "orphan-result": (
        "A provider rejects this when the run is resumed. Remove the line, or restore its call."
    ),
    "unanswered-call": "It was interrupted, or its result was lost. Check whether it took effect.",
    "duplicate-result": (
        "Check whether it took effect twice. Look for a retry or a resume that runs a call again."
    ),
    "repeated-failure": "Read its first error, which has the cause.",
    "not-offered": "Check that its server was connected, and whether the instructions mention it.",
    "misfit-arguments": "Make the tool's schema and descriptions say which arguments it expects.",
}

# The first pattern that matches a provider's message gives the fix.
_ERROR_FIXES = (
    (r"(?i)too long|context.(window|length)", "Shorten the prompt, or compact the conversation."),
    (r"(?i)\b40[13]\b|authenticat|api.key", "Check the key or the sign-in, and what it may use."),
    (
        r"(?i)\b429\b|rate.limit|quota|limit reached",
        "Wait, send fewer requests, or raise the limit.",
    ),
    (r"(?i)\b5\d\d\b|overloaded|time.{0,3}out|connection", "It is likely to pass. Try again."),
    ("", "`shelfscope show RUN --turn N` prints what was sent."),
)


def diagnoses(
    run: Run,
    breaks: Mapping[int, CacheBreak],
    failures: Sequence[Loop] | None = None,
    folder: str = "",
    rates: Sequence[Rates | None] | None = None,
) -> list[Finding]:
    """The run's findings in line order, including the problems met while reading it.

    A caller that already has the run's `repeated_failures` may pass them as `failures`. `folder`
    is the project's, and `rates` has the prices of each turn.
    """
    if failures is None:
        failures = repeated_failures(run)
    # This runs for every new line of a followed run, and nearly all calls succeed.
    ok = CallResult.OK
    suspect = [call for call in run.calls if call.result is not ok or call.fault]
    # A host validates every call itself. Another agent may not.
    to_validate = suspect if (run.host or run.source) in registry.names() else run.calls
    unanswered = [call for call in suspect if not call.answered]
    findings = [
        *run.problems,
        *stops.findings(run),
        *history.findings(run),
        *sent.findings(run, folder),
        *never_cached.findings(run, folder, rates),
        *no_usage.findings(run),
        *_orphan_results(run),
        *_second_results(run),
        *_unanswered_calls(run, unanswered),
        *(_repeated_failure(run, loop) for loop in failures),
        *_invalid_calls(run, to_validate),
        *_provider_errors(run),
        *_cache_findings(run, breaks),
    ]
    return sorted(findings, key=lambda finding: finding.line)


def provider_errors(run: Run) -> list[tuple[Event, str]]:
    """Each error from the provider, with its whole message."""
    events = [event for event in run.events if event.kind is EventKind.ERROR]
    texts = map(Redactor(), map(answer_text, run.fetch([event.at for event in events])))
    return list(zip(events, texts, strict=True))


def _provider_errors(run: Run) -> Iterator[Finding]:
    """A repeated error is one finding. It is an error if the run did not get past it."""
    by_text = defaultdict(list)
    for event, text in provider_errors(run):
        by_text[text].append(event)
    answers = (EventKind.ASSISTANT, EventKind.CALL)
    last_answer = (
        max((e.line for e in run.events if e.kind in answers), default=0) if by_text else 0
    )
    for text, events in by_text.items():
        times = f" {len(events)} times" if len(events) > 1 else ""
        fix = next(fix for pattern, fix in _ERROR_FIXES if re.search(pattern, text))
        severity = Severity.WARNING if events[-1].line < last_answer else Severity.ERROR
        message = f"the request failed{times}: {text}"
        yield Finding(severity, "provider-error", run.file, events[0].line, message, fix)


def _cache_findings(run: Run, breaks: Mapping[int, CacheBreak]) -> Iterator[Finding]:
    by_cause = defaultdict(list)
    for turn, broken in breaks.items():
        by_cause[broken.cause, broken.fix].append(turn)
    for (cause, fix), turns in by_cause.items():
        which, detail = f"turn {turns[0]}", breaks[turns[0]].detail
        if len(turns) > 1:
            which = f"{len(turns)} turns ({clip(', '.join(map(str, turns)), 60)})"
            detail = f"at the first, {detail}"
        lost, line = sum(breaks[turn].tokens for turn in turns), run.turns[turns[0]].line
        message = f"{which} paid again for {lost:,} cached tokens ({cause}): {detail}"
        yield Finding(Severity.NOTE, "cache-break", run.file, line, message, fix, subject=(cause,))


def _orphan_results(run: Run) -> Iterator[Finding]:
    call_lines = {call.id: call.line for call in run.calls} if run.orphans else {}
    for call_id, line in run.orphans:
        message = f"the result {call_id} matches no call"
        if call_id in call_lines:
            message = (
                f"the model is sent the result {call_id} without its call (line "
                f"{call_lines[call_id]}), which a compaction has since removed"
            )
        yield _warning(run, "orphan-result", line, message, call_id)


def _second_results(run: Run) -> Iterator[Finding]:
    for index, line, first, second in run.second_results:
        call = run.calls[index]
        message = f"{call.name} ({call.id}) has two results, so it probably ran twice"
        if first != second:
            one, other = (clip(" ".join(Redactor()(text).split()), 60) for text in (first, second))
            message += f": {one!r}, then {other!r}"
        yield _warning(run, "duplicate-result", line, message, call.name, call.id)


def _warning(run: Run, code: str, line: int, message: str, *subject: str) -> Finding:
    return Finding(Severity.WARNING, code, run.file, line, message, _FIXES[code], subject=subject)


def _unanswered_calls(run: Run, calls: Sequence[Call]) -> Iterator[Finding]:
    # Where the requests themselves were checked, those findings are more exact.
    if any(problem.code == "unanswered-call" for problem in run.problems):
        return
    for call in abandoned_calls(run, calls):
        message = f"the run continues with no result for {call.name} ({call.id})"
        yield _warning(run, "unanswered-call", call.line, message, call.name, call.id)


def _repeated_failure(run: Run, loop: Loop) -> Finding:
    first, second = loop.calls[:2]
    arguments = "the same arguments" if loop.has_same_arguments else "similar arguments"
    message = (
        f"{first.name} failed {len(loop.calls)} times with {arguments}, first at line {first.line}"
    )
    finding = _warning(run, "repeated-failure", second.line, message, first.name)
    return finding._replace(fix=loop.advice or finding.fix)


def _invalid_calls(run: Run, calls: Sequence[Call]) -> Iterator[Finding]:
    """Checks each call against its turn's recorded tools, or else reports the host's own error."""
    for call in calls:
        if call.is_hosted:
            # The provider checks the calls that it runs, and names them as it likes.
            continue
        if is_cut_off(run, call):
            # Its arguments are incomplete, which the `cut-off` finding says.
            continue
        offered = run.tools_at(run.turns[call.turn]) if 0 <= call.turn < len(run.turns) else None
        tool = next((tool for tool in offered or () if tool.name == call.name), None)
        errors = schema_errors(tool, run.details([call])[0].args) if tool else []
        is_missing = offered is not None and not tool and not _needs_no_offer(run, call, offered)
        if errors or call.fault == "misfit-arguments":
            message = f"the arguments of {call.name} did not fit the schema that it had then"
            message += f": {'; '.join(errors)}" if errors else ""
            yield _warning(run, "misfit-arguments", call.line, message, call.name)
        elif call.fault or is_missing:
            message = f"{call.name} was called, but was not offered at that turn"
            yield _warning(run, "not-offered", call.line, message, call.name)


def _needs_no_offer(run: Run, call: Call, offered: Sequence[SentTool]) -> bool:
    """Whether it is no fault that the request has no tool with the call's name."""
    if call.result is CallResult.REFUSED:
        return True
    # A provider's own tool is offered by its type, as `computer_use_preview` is for `computer`.
    if any(tool.input_schema is None and tool.name.startswith(f"{call.name}_") for tool in offered):
        return True
    [recorded] = run.requests([run.turns[call.turn]])
    if recorded is None:
        return False
    # A tool search may have loaded the tool, and then its result holds the definition.
    blocks = recorded.request.blocks
    searches = {block.call_id for block in blocks if block.tool == "tool_search"}
    results = (b.text for b in blocks if b.role == "tool" and b.call_id in searches)
    if any(json.dumps(call.name) in text for text in results):
        return True
    # The provider holds the tools of a cached content and of a stored prompt.
    if recorded.request.settings.get("cachedContent"):
        return True
    return not offered and bool(dig(parse(recorded.raw or b""), "prompt", "id"))


def schema_errors(tool: SentTool, args: object) -> list[str]:
    """Empty if the arguments fit, or if the schema cannot be used to check them."""
    from shelfscope.catalog.schema.arguments import argument_errors
    from shelfscope.catalog.schema.helper_process import HelperFailed
    from shelfscope.catalog.schema.validation import BrokenSchema

    known = read_tool(json.loads(tool.text), ToolPlace("", 1), None).tool
    try:
        return argument_errors(known.schema, args) if known else []
    except (BrokenSchema, HelperFailed):
        return []
