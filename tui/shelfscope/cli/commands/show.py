"""The `show` command: one run's timeline, or the prompt at one of its turns."""

import contextlib
import os
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.cache_breaks import CacheBreak, cache_breaks
from shelfscope.analysis.runs.diagnoses import diagnoses, provider_errors
from shelfscope.analysis.runs.locations import child_of
from shelfscope.analysis.runs.turn_context import recorded_request, turn_context
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.commands.context import context_text
from shelfscope.cli.commands.runs import named_run, run_locations, split_turn
from shelfscope.core.jsontext import pretty
from shelfscope.core.text import clip, count, one_line
from shelfscope.runs.archive import Archive
from shelfscope.runs.model import EventKind, Run, Turn, when
from shelfscope.runs.summary import Summary
from shelfscope.sources.findings import Finding, finding_text

_WIDTH = 110


def show_command(args: Namespace) -> int:
    """Print a run's timeline, tokens and findings, or one turn's context."""
    with contextlib.closing(Store()) as store:
        name, turn = split_turn(args.subject)
        run, archive = named_run(args, store, name)
        args.turn = turn if args.turn is None else args.turn
        host_env = run_locations(args, ()).host_env
        if args.raw:
            output.write_bytes(recorded_request(run, args.turn).raw or b"")
            return 0
        if args.turn is not None:
            context = turn_context(run, args.turn, host_env)
            context = context._replace(folder=context.folder or host_env.folder)
            output.write(
                pretty(context.to_json()) + "\n"
                if args.json
                else context_text(context, host_env.shown)
            )
            return 0
        breaks = cache_breaks(run, folder=host_env.folder)
        findings = list(dict.fromkeys([*run.problems, *diagnoses(run, breaks)]))
        if args.json:
            output.write_json(_as_json(run, breaks, findings, archive.runs))
        else:
            lines = [*_heading(run, breaks), "", *_steps(run, breaks, archive, 0), ""]
            output.write("".join(one_line(line) + "\n" for line in lines))
            output.write("".join(finding_text(finding, os.getcwd()) + "\n" for finding in findings))
    return 0


def _as_json(
    run: Run,
    breaks: Mapping[int, CacheBreak],
    findings: Sequence[Finding],
    others: Sequence[Summary],
) -> dict[str, object]:
    turns: list[dict[str, Any]] = []
    errors = {event.turn: text for event, text in provider_errors(run)}
    # If a record has calls but no turns, the calls go in one placeholder turn.
    for n, turn in enumerate(run.turns or [Turn("", 1)] * bool(run.calls)):
        broken = breaks[n]._asdict() if n in breaks else None
        turns.append(
            {
                "tokens": turn.tokens._asdict(),
                "cache_break": broken,
                "calls": [],
                "model": turn.model,
                "line": turn.line,
                "first_byte_ms": turn.first_byte_ms,
                "duration_ms": turn.duration_ms,
                "error": errors.get(n),
            }
        )
    children = [other for other in others if other.parent == run.id]
    for call in run.calls:
        child = child_of(run, call, children)
        facts = {
            "id": call.id,
            "name": call.name,
            "outcome": call.result,
            "bytes": call.size,
            "line": call.line,
        }
        turns[max(call.turn, 0)]["calls"].append(
            facts | {"run": child.id if child else call.child or None}
        )
    rows = [finding.to_json(os.getcwd()) for finding in findings]
    facts = {"run": run.id, "source": run.source, "about": run.about, "parent": run.parent}
    return {**facts, "tokens": run.tokens._asdict(), "turns": turns, "findings": rows}


def _heading(run: Run, breaks: Mapping[int, CacheBreak]) -> Iterator[str]:
    yield f"run {run.id} ({run.source}, {when(run.started)}): {run.about}"
    if any(run.tokens):
        yield f"{count(len(run.turns), 'turn')}; tokens: {timeline.tokens_text(run.tokens)}"
    else:
        yield "no tokens are recorded"
    bars, marks = timeline.chart(run, breaks, 70)
    if bars:
        yield f"context  {bars}  up to {max(turn.tokens.sent for turn in run.turns):,} tokens"
        yield f"         {marks}  c compaction, ! cache break, 1-3 largest results"
    for rank, call in enumerate(timeline.largest_results(run), 1):
        yield f"largest result {rank}: {call.size:,} bytes from {call.name}, line {call.line}"


def _steps(
    run: Run, breaks: Mapping[int, CacheBreak], archive: Archive, depth: int
) -> Iterator[str]:
    indent, children = "    " * depth, [other for other in archive.runs if other.parent == run.id]
    errors = timeline.error_texts(run)
    for event in run.events:
        text = clip(timeline.step_text(run, event), _WIDTH)
        if event.kind is EventKind.TURN:
            broken = breaks.get(event.turn)
            mark = f"; cache break: {broken.tokens:,} lost ({broken.cause})" if broken else ""
            yield f"{indent}turn {event.turn}: {text}{mark}"
        elif event.kind is EventKind.CALL:
            call = run.calls[event.at]
            yield f"{indent}  {call.result:<11}{text}  ({call.size:,} B)"
            if errors.get(event.at):
                yield f"{indent}  {'':<11}line {call.line}: {errors[event.at]}"
            child = child_of(run, call, children)
            if child and depth < 8:
                yield from _steps(archive.open(child), {}, archive, depth + 1)
        else:
            yield f"{indent}  {event.kind:<11}{text}"
