"""The rows of a page's timeline, with each sub-agent's rows inside the call that started it."""

import json
from collections.abc import Callable, Iterable

from shelfscope.analysis.changes.word_diff import Piece, diff_lines
from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.arguments import arguments_text, edit_of
from shelfscope.analysis.runs.report import RunReport, duration_text, run_report
from shelfscope.analysis.runs.steps import Step, SubAgents, walk
from shelfscope.base.jsontext import Record, pretty
from shelfscope.base.text import clip
from shelfscope.html.turn_lookup import with_turns_for_lines
from shelfscope.prompts.prices import dollars
from shelfscope.runs.library import Families
from shelfscope.runs.model import Answerer, Call, EventKind, Run, Turn, answer_text
from shelfscope.runs.summary import Summary

# These steps belong to the turn after them, which is the first to be sent them.
_INPUTS = (EventKind.USER, EventKind.CONTEXT, EventKind.SUMMARY, EventKind.COMPACTION)
_LONGEST_LINE = 200


def diff_block(pieces: Iterable[Piece]) -> Record:
    """A diff as whole lines in one text, so that no secret is split where it cannot be found."""
    lines = diff_lines(pieces)
    return {"text": "\n".join(line.text for line in lines), "signs": [line.sign for line in lines]}


class PageSteps:
    """`records` are the rows. A row's `agent` is 0 for the run itself, and else counts `agents`.

    A row's `line`, `flag` and `facts` are always in view. Its `blocks` show when it is opened.
    """

    def __init__(self, report: RunReport, open_run: Callable[[Summary], Run], folder: str) -> None:
        self.records: list[Record] = []
        self.agents: list[Run] = []
        self._report, self._folder = report, folder
        # The number and the report of each run that has been met, by its identity.
        self._known = {report.run.identity: (0, report)}
        sub_agents = SubAgents(report.sub_agents, open_run)
        self._nest(walk(report.run, sub_agents.open_child), {"steps": self.records})
        for other in sub_agents.without_a_call():
            kind = "side request" if other.is_side_request else "sub-agent"
            heading = {"kind": kind, "line": other.about, "blocks": [], "steps": []}
            self._nest(walk(other, sub_agents.open_child, depth=1), heading)
            self.records.append(heading)

    def _nest(self, steps: Iterable[Step], top: Record) -> None:
        # The records that hold the latest step, outermost first, each with its depth.
        holders = [(-1, top)]
        for step in steps:
            while holders[-1][0] >= step.depth:
                holders.pop()
            record = self._record(step)
            holders[-1][1].setdefault("steps", []).append(record)
            holders.append((step.depth, record))

    def _agent_of(self, run: Run) -> tuple[int, RunReport]:
        if run.identity not in self._known:
            self.agents.append(run)
            own = run_report(run, Families([]), self._report.prices, self._folder)
            self._known[run.identity] = len(self.agents), own
        return self._known[run.identity]

    def _record(self, step: Step) -> Record:
        agent, report = self._agent_of(step.run)
        # In its own report, a sub-agent's step is at the top level.
        step, event = step._replace(depth=0), step.event
        number = event.turn + 1 if event.kind in _INPUTS else event.turn
        record: Record = {
            "kind": event.kind,
            "agent": agent,
            "turn": max(min(number, len(step.run.turns) - 1), 0),
            "isProblem": step.is_problem(report),
        }
        if turn := step.turn:
            return record | _turn_fields(step, turn, report)
        if call := step.call:
            # A trial never runs the call that it picks, so a missing result is no fault.
            if step.run.answered_by == Answerer.TRIAL and not call.answered:
                return record | _call_fields(step, call) | {"kind": "picked", "isProblem": False}
            return record | _call_fields(step, call)
        (text,) = timeline.whole_texts(step.run, [event])
        line = event.text
        if event.kind is not EventKind.CONTEXT:
            line = timeline.step_text(step.run, event._replace(text=text[:1000] or event.text))
        return record | {"line": clip(line, _LONGEST_LINE), "blocks": [{"text": text or line}]}


def _turn_fields(step: Step, turn: Turn, report: RunReport) -> Record:
    facts = [duration_text(turn.duration_ms)] if turn.duration_ms else []
    if cost := step.cost(report):
        facts.append(dollars(cost))
    flags, warning = [timeline.stop_label(turn)], ""
    if broken := step.cache_break(report):
        flags.append("cache break")
        warning = f"The cache broke: {with_turns_for_lines(broken.detail, step.run)}. {broken.fix}"
    return {
        "line": timeline.step_text(step.run, step.event),
        "facts": " · ".join(facts),
        "flag": ", ".join(filter(None, flags)),
        "warning": warning,
    }


def _call_fields(step: Step, call: Call) -> Record:
    args, answer, error = step.run.details([call])[0]
    took = "" if call.took_ms is None else f"{duration_text(call.took_ms)} · "
    result = answer_text(error or answer or "")
    fields: Record = {
        "kind": call.result,
        "call": step.event.at,
        "line": f"{call.name} {clip(arguments_text(args, step.run.workspace), _LONGEST_LINE)}",
        "facts": f"{took}{call.size:,} B",
        "blocks": [{"title": "error" if error else "result", "text": result}] if result else [],
    }
    if edit := edit_of(args):
        fields["blocks"].insert(0, {"title": "edit", **diff_block(edit)})
    else:
        fields["arguments"] = pretty(args)
    return fields


def lay_out_arguments(steps: Iterable[Record]) -> None:
    """Turns each call's `arguments` from JSON into blocks of readable text.

    This comes after redaction, which knows some secrets only by their key in the JSON.
    """
    for step in steps:
        if "arguments" in step:
            step["blocks"][:0] = _argument_blocks(step.pop("arguments"))
        lay_out_arguments(step.get("steps", ()))


def _argument_blocks(text: str) -> list[Record]:
    try:
        args = json.loads(text)
    except (ValueError, RecursionError):
        args = text
    named = args if isinstance(args, dict) else {"arguments": args}
    return [
        {"title": name, "text": value if isinstance(value, str) else pretty(value)}
        for name, value in named.items()
    ]
