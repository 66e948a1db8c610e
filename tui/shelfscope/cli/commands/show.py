"""The `show` command: one run's verdict and timeline, or the prompt at one of its turns."""

import contextlib
import heapq
import os
from argparse import Namespace
from collections.abc import Callable, Container, Iterator
from typing import Any

from shelfscope.analysis.runs import chart, timeline
from shelfscope.analysis.runs.composition import LAYER_NAMES
from shelfscope.analysis.runs.diagnoses import provider_errors
from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.money import turn_cost, turn_rates
from shelfscope.analysis.runs.report import RunReport, duration_text, run_report
from shelfscope.analysis.runs.spending import bar
from shelfscope.analysis.runs.steps import Step, SubAgents, walk
from shelfscope.analysis.runs.turn_context import TurnContexts, recorded_request
from shelfscope.base.errors import invalid
from shelfscope.base.findings import finding_text
from shelfscope.base.text import clip, one_line
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.commands.context import context_text, size_line, write_context_page
from shelfscope.cli.opening import prices_of
from shelfscope.cli.run_lookup import find_newest_run, find_run, folder_of
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Context
from shelfscope.prompts.prices import Prices, dollars
from shelfscope.prompts.sections import section_margins, sections
from shelfscope.runs.library import Families, RunLibrary, child_of, split_turn
from shelfscope.runs.model import Run, Turn, when
from shelfscope.sources.file_cache import FileCache

_WIDTH, _CHART_WIDTH, _CHART_HEIGHT = 110, 78, 4
_WIDEST_MARGIN = 36
_MOST_MESSAGES = 8


def show_command(args: Namespace) -> int:
    """Print a run's verdict, timeline and findings, or one turn's context, or export either."""
    with contextlib.closing(Store()) as store:
        name, turn = split_turn(args.subject or "")
        turn = turn if args.turn is None else args.turn
        if args.subject is not None and not name:
            raise invalid("show a run", "RUN is empty", "Give an id or a file, or leave RUN out.")
        if turn is None and (args.raw or args.text):
            raise invalid("show the prompt", "no turn was named", "Add --turn N, or give RUN@N.")
        if args.export is not None and (args.json or args.html or args.raw or args.text):
            subject = "--export does not go with --json, --html, --raw or --text"
            raise invalid("export the run", subject, "Run the command once for each.")
        library = open_library(store, in_parallel=True)
        found = find_run(library, name, args) if name else find_newest_run(library, args)
        run, prices = found.run, prices_of(args, found.run.file)
        host_env = HostEnvironment(folder_of(args.paths), FileCache())
        if args.export is not None:
            from shelfscope.analysis.export import export_run

            exported = export_run(run, args.export, host_env.folder, turn, not args.no_redact)
            output.say(exported.notice(args.export))
            return 0
        if turn is not None:
            _show_turn(args, run, turn, host_env, prices)
            return 0
        report = run_report(run, Families(library.runs), prices, host_env.folder)
        if args.html:
            from shelfscope.html.page import write_run_page

            notice = write_run_page(args.html, report, host_env, not args.no_redact)
            # The page lists these too, but its writer may send it on without opening it.
            for finding in report.findings:
                if finding.code == "bad-line":
                    output.say_finding(finding)
            output.say(notice)
        elif args.json:
            output.write_json(_as_json(report, library))
        else:
            lines = [*_heading(report), ""]
            for step in walk(run, SubAgents(report.sub_agents, library.open).open_child):
                lines += ("    " * step.depth + line for line in _step_lines(step, report))
            lines.append("")
            output.write("".join(one_line(line) + "\n" for line in lines))
            output.write("".join(finding_text(f, os.getcwd()) + "\n" for f in report.findings))
    return 0


def _show_turn(
    args: Namespace, run: Run, turn: int, host_env: HostEnvironment, prices: Prices
) -> None:
    if args.raw:
        raw = recorded_request(run, turn).raw
        if raw is None:
            subject = f"this record of {run.source} does not hold the request's body"
            raise invalid("show the body", subject, "Use --text, or `shelfscope record`.")
        return output.write_bytes(raw)
    contexts = TurnContexts(run, host_env, with_git=True)
    if args.text or args.html:
        (context,) = contexts.whole([turn])
    else:
        context = contexts.of(turn, recorded_request(run, turn))
    shown, cost = contexts.host_env.shown, turn_cost(run.turns[turn], turn_rates(run, prices)[turn])
    total = size_line(context) + ("" if cost is None else f"; this turn cost {dollars(cost)}")
    ending = one_line(timeline.stop_text(run.turns[turn]))
    if ending:
        total += f"; stop reason: {ending}"
    if args.html:
        return write_context_page(args, context, shown, total)
    if args.json:
        return output.write_json(context.to_json() | {"cost": cost} | _ending(run.turns[turn]))
    if args.text:
        text = _prompt_text(context, shown, contexts.edited_lines)
        return output.write(text + (f"Stop reason: {ending}.\n" if ending else ""))
    return output.write(context_text(context, shown, total, args.all))


def _prompt_text(
    context: Context, shown: Callable[[str], str], edited_lines: Container[object]
) -> str:
    """A section with no sources has no margin, so that it can be copied as it is."""
    text = []
    for section in sections(context):
        lines = section.lines()
        margins = [one_line(margin) for margin in section_margins(lines, shown)]
        for n, line in enumerate(lines):
            if margins[n] and (line.file, line.line) in edited_lines and "edited" not in margins[n]:
                margins[n] += " (edited)"
        width = min(max(map(len, margins), default=0), _WIDEST_MARGIN)
        text.append(f"── {one_line(section.title)} (about {section.tokens:,} tokens)")
        text += [
            f"{m:<{width}} │ {x.text}" if width else x.text
            for m, x in zip(margins, lines, strict=True)
        ]
        text.append("")
    return "".join(f"{line}\n" for line in (*text, *context.notes))


def _ending(turn: Turn) -> dict[str, str | None]:
    """Why a turn ended and who answered it, for the JSON."""
    return {"stop_reason": turn.stop_reason or None, "answered_by": turn.answered_by}


def _as_json(report: RunReport, library: RunLibrary) -> dict[str, object]:
    run, turns = report.run, list[dict[str, Any]]()
    errors = {event.turn: text for event, text in provider_errors(run)}
    # If a record has calls but no turns, the calls go in one placeholder turn.
    for n, turn in enumerate(run.turns or [Turn("", 1)] * bool(run.calls)):
        turns.append(
            {
                "tokens": turn.tokens._asdict(),
                "cost": report.costs[n] if run.turns else None,
                "cache_break": report.breaks[n]._asdict() if n in report.breaks else None,
                "calls": [],
                "model": turn.model,
                **_ending(turn),
                "line": turn.line,
                "first_byte_ms": turn.first_byte_ms,
                "duration_ms": turn.duration_ms,
                "error": errors.get(n),
            }
        )
    children = [other for other in library.runs if other.parent == run.id]
    for call in run.calls:
        child = child_of(run, call, children)
        facts = {"id": call.id, "name": call.name, "outcome": call.result, "bytes": call.size}
        facts |= {"line": call.line, "run": child.id if child else call.child or None}
        turns[max(call.turn, 0)]["calls"].append(facts)
    keys = ("kind", "text", "turn", "tokens", "cost", "advice")
    return {
        "run": run.id,
        "source": run.source,
        "about": run.about,
        "parent": run.parent,
        "partial": run.is_partial,
        "tokens": run.tokens._asdict(),
        "cost": report.cost,
        "total": {"tokens": report.total_tokens._asdict(), "cost": report.total_cost},
        "verdict": [{key: getattr(line, key) for key in keys} for line in report.verdict],
        "spend": [share._asdict() for share in report.spend],
        "messages": [message._asdict() for message in report.messages],
        "own_files": [share._asdict() for share in report.own_files],
        "turns": turns,
        "findings": [finding.to_json(os.getcwd()) for finding in report.findings],
    }


def _spend_lines(report: RunReport) -> Iterator[str]:
    """The bar, and under it a legend of two columns."""
    if not report.spend:
        return
    yield ""
    yield "".join(cells for _, cells in bar.segments(report.spend, _CHART_WIDTH))
    legend = [
        f"{bar.GLYPHS[share.kind]} {bar.NAMES[share.kind]:<14}{dollars(share.cost):>9}"
        f"{bar.percent(share, report.spend):>5}"
        for share in bar.largest_first(report.spend)
    ]
    for start in range(0, len(legend), 2):
        yield "        ".join(legend[start : start + 2])


def _message_lines(report: RunReport) -> Iterator[str]:
    """The costliest messages in their order. A single message costs what the run does."""
    messages = report.messages
    if len(messages) < 2 or not any(message.cost for message in messages):
        return
    costliest = heapq.nlargest(_MOST_MESSAGES, messages, key=lambda message: message.cost or 0)
    title = "WHAT YOU ASKED FOR"
    if len(costliest) < len(messages):
        title += f" (the costliest {len(costliest)} of {len(messages):,})"
    yield ""
    yield f"{'COST':>8}  {'NEW SESSION SAVES':>17}  {'TURN':>5}  {title}"
    for turn, text, cost, saved in sorted(costliest, key=lambda message: message.turn):
        saving = dollars(saved) if saved else ""
        yield f"{dollars(cost):>8}  {saving:>17}  {turn:>5}  {clip(text, _CHART_WIDTH - 36)}"


def _heading(report: RunReport) -> Iterator[str]:
    run = report.run
    yield f"run {run.id} ({run.source}, {when(run.started)}): {run.about}"
    yield report.headline()
    for line in report.verdict:
        yield f"{dollars(line.cost) if line.cost else '':>8}  {line.text}"
        if line.advice:
            yield f"{'':>8}    {line.advice}"
    yield from _spend_lines(report)
    yield from _message_lines(report)
    if drawn := chart.chart(report, _CHART_WIDTH, _CHART_HEIGHT):
        layers = "  ".join(
            f"{glyph} {name}" for glyph, name in zip(chart.GLYPHS, LAYER_NAMES, strict=True)
        )
        yield from ("", *drawn.text(), f"      tokens in each turn:  {layers}", "")
    yield (
        f"tokens: {timeline.tokens_text(run.tokens)}"
        if any(run.tokens)
        else "no tokens are recorded"
    )
    if report.total_cost:
        yield report.price_note()
    elif report.unpriced:
        yield "To price a model, add [prices.MODEL] to shelfscope.toml."


def _step_lines(step: Step, report: RunReport) -> Iterator[str]:
    text = clip(timeline.step_text(step.run, step.event), _WIDTH)
    if turn := step.turn:
        if cost := step.cost(report):
            text += f"; {dollars(cost)}"
        if turn.duration_ms:
            text += f"; {duration_text(turn.duration_ms)}"
        if broken := step.cache_break(report):
            text += f"; cache break: {broken.tokens:,} lost ({broken.cause})"
        yield f"turn {step.event.turn}: {text}"
    elif call := step.call:
        yield f"  {call.result:<11}{text}  ({call.size:,} B)"
        if error := timeline.error_text(step.run, call):
            yield f"  {'':<11}line {call.line}: {error}"
    else:
        yield f"  {step.event.kind:<11}{text}"
