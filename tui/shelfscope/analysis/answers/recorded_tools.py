"""What the recordings of the user's own programs say about one of their tools."""

import contextlib
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shelfscope.analysis.answers.recent_use import failures_of, runs_text
from shelfscope.analysis.answers.treatment import Treatment
from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.turn_context import TurnContexts, recorded_request
from shelfscope.base.errors import AxError
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.runs.library import Scope
from shelfscope.runs.summary import Summary
from shelfscope.sources.entries import PartKind, Status


class RecordedTool(NamedTuple):
    """One program's tool. `scope` says which runs were counted."""

    program: str
    treatment: Treatment
    scope: str
    try_command: str | None


def tool_names(runs: Sequence[Summary]) -> set[str]:
    """Every tool that these runs offered or called."""
    return {name for run in runs for name in (*run.tools, *(use.tool for use in run.uses)) if name}


def recorded_tools(
    name: str, runs: Sequence[Summary], host_env: HostEnvironment
) -> Iterator[RecordedTool]:
    """The tool's source, use and failures in each program that has it. `runs` are newest first."""
    by_program = defaultdict(list)
    for run in runs:
        if name in tool_names([run]):
            by_program[run.program].append(run)
    for program, own in by_program.items():
        treatment, turn = _as_sent(name, own[0], host_env)
        real = [run for run in own if run.is_use]
        if real:
            treatment = treatment._replace(
                used=sum(use.times for run in real for use in run.uses if use.tool == name),
                failures=tuple(failures_of(name, real).most_common()),
            )
        command = None
        if turn is not None:
            again = shlex.quote(f"{own[0].id}@{turn}")
            command = f"shelfscope try --again {again} --with-edits --expect {shlex.quote(name)}"
        yield RecordedTool(program, treatment, runs_text(real), command)


def _as_sent(
    name: str, summary: Summary, host_env: HostEnvironment
) -> tuple[Treatment, int | None]:
    """The tool as the run's first or last request has it, and the number of that turn."""
    row = Treatment(summary.agent, PartKind.TOOL, name, Status.AT_RISK)
    library = open_library(variables=host_env.variables)
    library.update(Scope(host_env.folder, files=[summary.file]))
    with contextlib.suppress(AxError):
        run = library.open(summary)
        contexts = TurnContexts(run, host_env)
        for turn in (0, len(run.turns) - 1):
            for part in contexts.of(turn, recorded_request(run, turn)).parts:
                if part.kind is PartKind.TOOL and part.name == name:
                    return row._replace(
                        status=Status.WHOLE,
                        source=part.source,
                        line=part.line_today or part.line or 1,
                        text=part.text,
                        reason="" if part.source else "no file in this folder defines it",
                    ), turn
    return row._replace(
        reason="the model called it, but the record does not hold its definition"
    ), None
