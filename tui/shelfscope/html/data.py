"""The data that a page shows. page.js draws it, and treats every string as text."""

from collections.abc import Callable, Iterable
from typing import Any

from shelfscope.analysis.changes.comparison import Comparison
from shelfscope.analysis.changes.word_diff import Piece, diff_lines
from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.arguments import arguments_text, edit_of
from shelfscope.analysis.runs.report import RunReport, duration_text
from shelfscope.analysis.runs.steps import Step, SubAgents, walk
from shelfscope.analysis.runs.turn_context import TurnContexts
from shelfscope.analysis.runs.turn_sections import TurnSections
from shelfscope.base.jsontext import Record, pretty
from shelfscope.base.text import clip, count
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.html.prompts import PagePrompts
from shelfscope.prompts.bill import bill
from shelfscope.prompts.context import Context
from shelfscope.prompts.prices import dollars
from shelfscope.prompts.sections import sections
from shelfscope.runs.model import EventKind, Run, answer_text, when
from shelfscope.runs.summary import Summary

_Shown = Callable[[str], str]


def _diff(pieces: Iterable[Piece]) -> Record:
    """Whole lines in one text, so that a secret is never split where it cannot be found."""
    lines = diff_lines(pieces)
    return {"text": "\n".join(line.text for line in lines), "margin": [line.sign for line in lines]}


def _step(step: Step, report: RunReport) -> Record:
    """`line` and `facts` are always in view. `arguments` and `text` show when it is opened."""
    run, event = step.run, step.event
    record: Record = {"kind": event.kind, "turn": event.turn}
    if turn := step.turn:
        facts = [duration_text(turn.duration_ms)] if turn.duration_ms else []
        if cost := step.cost(report):
            facts.append(dollars(cost))
        if broken := step.cache_break(report):
            record["text"] = f"Cache break: {broken.detail}. {broken.fix}"
        return record | {"line": timeline.step_text(run, event), "facts": " · ".join(facts)}
    if call := step.call:
        args, answer, error = run.details([call])[0]
        took = "" if call.took_ms is None else f"{duration_text(call.took_ms)} · "
        edit = edit_of(args)
        return record | {
            "kind": call.result,
            "line": f"{call.name} {clip(arguments_text(args, run.workspace), 200)}",
            "facts": f"{took}{call.size:,} B",
            "arguments": _diff(edit) if edit else {"text": pretty(args)},
            "text": answer_text(error or answer or ""),
        }
    (text,) = timeline.whole_texts(run, [event])
    if event.kind is EventKind.CONTEXT:
        return record | {"line": event.text, "text": text}
    return record | {"line": clip(" ".join(text[:1000].split()), 200), "text": text}


def _nested(steps: Iterable[Step], report: RunReport, top: Record) -> Record:
    """Puts the steps under `top`, with a sub-agent's steps inside the call that started it."""
    # The records that hold the latest step, outermost first, each with its depth.
    holders = [(-1, top)]
    for step in steps:
        while holders[-1][0] >= step.depth:
            holders.pop()
        record = _step(step, report)
        holders[-1][1].setdefault("steps", []).append(record)
        holders.append((step.depth, record))
    return top


def _timeline(report: RunReport, open_run: Callable[[Summary], Run]) -> list[Record]:
    """The run's steps, and then the sub-agents that no call is known to have started."""
    agents = SubAgents(report.sub_agents, open_run)
    steps: list[Record] = []
    _nested(walk(report.run, agents.open_child), report, {"steps": steps})
    for other in agents.without_a_call():
        kind = "side request" if other.is_side_request else "sub-agent"
        heading = {"kind": kind, "line": other.about, "steps": []}
        steps.append(_nested(walk(other, agents.open_child, depth=1), report, heading))
    return steps


def run_data(
    report: RunReport, open_run: Callable[[Summary], Run], host_env: HostEnvironment
) -> Record:
    """The data of a run's page. `open_run` opens a sub-agent's run."""
    run = report.run
    contexts = TurnContexts(run, host_env)
    numbered, prompts = TurnSections(contexts), PagePrompts(contexts.host_env.shown)
    for turn, recorded in contexts.whole_requests(range(len(run.turns))):
        prompts.add_prompt(*numbered.of(turn, recorded))
        for section in numbered.take_new():
            prompts.add_section(section)
    return {
        "title": run.about or run.id,
        "subtitle": f"{report.headline()} · {when(run.started)} · run {run.id[:8]}",
        "verdict": [
            {
                "cost": dollars(line.cost) if line.cost else "",
                "text": line.text,
                "turn": line.turn,
                "advice": line.advice,
            }
            for line in report.verdict
        ],
        "chart": {
            "layers": report.layers,
            "breaks": [*report.breaks],
            "compactions": report.compactions,
        },
        "steps": _timeline(report, open_run),
        "sections": prompts.sections,
        "prompts": prompts.prompts,
        "table": {
            "title": "Findings",
            "rows": [
                [f.severity, f"line {f.line}", f"{f.message}. {f.fix}"] for f in report.findings
            ],
        },
        "footer": [report.price_note()] if report.total_cost else [],
    }


def context_data(context: Context, shown: _Shown, total: str) -> Record:
    """The data of one prompt's page. `total` is the line with its size and cost."""
    prompts = PagePrompts(shown)
    for section in sections(context):
        prompts.add_section(section)
    prompts.add_prompt(list(range(len(prompts.sections))), [], context.notes)
    rows: list[Any] = [
        [
            e.status,
            f"{e.kind} {e.name}",
            f"{e.cause.reason}. {e.cause.fix}" if e.cause.reason else "",
        ]
        for e in context.entries
    ]
    return {
        "title": f"{context.title}: {context.provenance}",
        "subtitle": total,
        "bill": [[shown(c.file) if c.file else c.title, c.tokens] for c in bill(context)],
        "sections": prompts.sections,
        "prompts": prompts.prompts,
        "table": {"title": count(len(rows), "entry", "entries"), "rows": rows},
    }


def diff_data(comparison: Comparison) -> Record:
    """Each section of the diff, open."""
    diffs = [{"title": title, **_diff(pieces)} for title, pieces in comparison.sections()]
    return {"title": comparison.headline(), "subtitle": comparison.scope, "diffs": diffs}
