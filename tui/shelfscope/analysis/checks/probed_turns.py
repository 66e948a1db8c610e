"""Opens the recorded turn that a probe names, and reports one that cannot be opened."""

import os

from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.turn_context import recorded_request
from shelfscope.base.errors import AxError, invalid
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.text import clip
from shelfscope.runs.library import Scope
from shelfscope.runs.library.run_library import NamedRun
from shelfscope.sources.plan import Probe, ProbedTurn

_EXPORT = "`shelfscope show RUN --export FILE` writes such a file."


def open_turn(turn: ProbedTurn) -> NamedRun:
    """The run in the probe's file. Raises an AxError unless it has the turn's whole request."""
    if not os.path.isfile(turn.file):
        fix = f"Correct `turn`; its path is relative to the folder of shelfscope.toml. {_EXPORT}"
        raise invalid("open the turn", "there is no such file", fix)
    try:
        named = open_library().resolve(turn.file, Scope())
    except AxError as error:
        raise invalid("open the turn", error.subject, f"Name a recording. {_EXPORT}") from None
    named.run.check_turn(turn.number)
    if missing := recorded_request(named.run, turn.number).missing:
        fix = "Record the agent with `shelfscope record`."
        raise invalid("open the turn", f"the record does not hold {missing}", fix)
    return named


def turn_findings(probe: Probe) -> list[Finding]:
    """A finding if the probe's turn cannot be opened. Nothing is sent."""
    if probe.turn is None:
        return []
    try:
        open_turn(probe.turn)
    except AxError as error:
        title = clip(probe.title, 80)
        message = f"the probe's turn {title!r} cannot be opened: {error.subject}"
        place = probe.file, probe.turn.line
        return [
            Finding(Severity.ERROR, "bad-config", *place, message, error.recovery, subject=(title,))
        ]
    return []
