"""The data of a run's page. The scripts draw it, and treat every string as text."""

import heapq
from collections.abc import Callable

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.report import RunReport
from shelfscope.analysis.runs.spending import bar
from shelfscope.analysis.runs.turn_context import TurnContexts
from shelfscope.base.findings import Finding, shown
from shelfscope.base.jsontext import Record
from shelfscope.base.text import clip
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.html.prompts import prompts_of_turns
from shelfscope.html.steps import PageSteps
from shelfscope.html.trial_data import trials_data
from shelfscope.html.turn_lookup import turn_of, with_turns_for_lines
from shelfscope.prompts.prices import dollars
from shelfscope.runs.model import Answerer, Run, when
from shelfscope.runs.summary import Summary

_MOST_MESSAGES = 8


def run_data(
    report: RunReport, open_run: Callable[[Summary], Run], host_env: HostEnvironment
) -> Record:
    """The data of a run's page. `open_run` opens a sub-agent's run."""
    run = report.run
    steps = PageSteps(report, open_run, host_env.folder)

    def prompts(of: Run) -> Record:
        return prompts_of_turns(TurnContexts(of, host_env), range(len(of.turns)))

    return {
        "title": run.about or run.id,
        "subtitle": f"{report.headline()} · {when(run.started)} · run {run.id[:8]}",
        "verdict": [
            {
                "cost": dollars(line.cost) if line.cost else "",
                "text": with_turns_for_lines(line.text, run),
                "turn": line.turn,
                "call": line.call,
                "advice": line.advice,
            }
            for line in report.verdict
        ],
        "spend": [
            {
                "kind": share.kind,
                "name": bar.NAMES[share.kind],
                "amount": share.cost,
                "cost": dollars(share.cost),
                "percent": bar.percent(share, report.spend),
            }
            for share in bar.largest_first(report.spend)
        ],
        "messages": _messages(report),
        "ownFiles": [list(share) for share in report.own_files],
        "costNote": _cost_note(report),
        "chart": {
            "layers": report.layers,
            "breaks": [*report.breaks],
            "compactions": report.compactions,
        },
        "findings": [_finding(finding, run, host_env.folder) for finding in report.findings],
        "trials": trials_data(run, host_env),
        "steps": steps.records,
        **prompts(run),
        "agents": [{"title": agent.about, **prompts(agent)} for agent in steps.agents],
    }


def _cost_note(report: RunReport) -> str:
    sentences = []
    if any(report.run.tokens):
        sentences.append(f"{timeline.tokens_text(report.run.tokens)}.")
    if report.total_cost:
        sentences.append(report.price_note())
    elif report.unpriced:
        sentences.append("To price a model, add [prices.MODEL] to shelfscope.toml.")
    return " ".join(sentences)


def _messages(report: RunReport) -> Record | None:
    """The costliest messages in their order. A single message costs what the run does."""
    messages = report.messages
    # Each sample of a trial repeats the same message.
    if report.run.answered_by == Answerer.TRIAL:
        return None
    if len(messages) < 2 or not any(message.cost for message in messages):
        return None
    costliest = heapq.nlargest(_MOST_MESSAGES, messages, key=lambda message: message.cost or 0)
    title = "What you asked for"
    if len(costliest) < len(messages):
        title += f" (the costliest {len(costliest)} of {len(messages):,})"
    rows = [
        {
            "cost": dollars(cost),
            "text": clip(text, 200),
            "turn": turn,
            "advice": f"Starting afresh here would have saved {dollars(saved)}." if saved else "",
        }
        for turn, text, cost, saved in sorted(costliest, key=lambda message: message.turn)
    ]
    return {"title": title, "rows": rows}


def _finding(finding: Finding, run: Run, folder: str) -> Record:
    """A reader lacks the run's file, so a line of it is given as a turn."""
    text = with_turns_for_lines(finding.message, run)
    record: Record = {"severity": finding.severity, "text": text, "advice": finding.fix}
    if finding.file != run.file:
        record["text"] = f"{shown(finding.file, folder)}:{finding.line}: {finding.message}"
    elif run.turns:
        record["turn"] = turn_of(finding, run)
    return record
