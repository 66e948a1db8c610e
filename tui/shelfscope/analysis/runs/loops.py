"""Finds calls that failed again and again.

Both the `repeated-failure` finding and the verdict's `loop` line come from here, so they agree.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from shelfscope.analysis.runs.arguments import edit_of
from shelfscope.hosts import registry
from shelfscope.runs.call_arguments import is_command, target_of
from shelfscope.runs.failure_series import repeated_series
from shelfscope.runs.model import Call, Run
from shelfscope.runs.stop_reasons import Stop, stop_of


class Loop(NamedTuple):
    """Calls of one tool that kept failing."""

    calls: list[Call]
    # The file, command or query of the first call. It is empty if the call has none.
    target: str
    # What the user can do about it. It is empty if no advice fits.
    advice: str
    has_same_arguments: bool


def is_cut_off(run: Run, call: Call) -> bool:
    """Whether the answer reached its limit inside this call, which is then its last."""
    stop = stop_of(run.turns[call.turn]) if 0 <= call.turn < len(run.turns) else None
    if stop not in (Stop.OUTPUT_LIMIT, Stop.CONTEXT_WINDOW):
        return False
    following = run.calls[call.seq + 1 : call.seq + 2]
    return not following or following[0].turn != call.turn


def advice_on_failure(run: Run, calls: Sequence[Call], args: Any) -> str:
    """What to do about `calls`, which all failed, or nothing. `args` are those of the first."""
    if 2 * sum(is_cut_off(run, call) for call in calls) >= len(calls):
        return "The answers were cut off inside these calls. Fix that first."
    call = calls[0]
    if is_command(args) or call.name.lower() in ("bash", "shell", "exec"):
        # The command's own failure, such as a test's, is the agent's task and not a fault.
        return ""
    if edit_of(args):
        return "Tell the agent to read the file again after a failed edit."
    is_built_in = (run.host or run.source) in registry.names() and not call.name.startswith("mcp")
    return "" if is_built_in else "Make the tool's error message say what to do instead."


def repeated_failures(run: Run) -> list[Loop]:
    """Three or more failures of one tool on one target, or two with the very same arguments."""
    found = []
    for series in repeated_series(run):
        first = series.arguments[0]
        advice = advice_on_failure(run, series.calls, first)
        target = target_of(first, run.workspace)
        found.append(Loop(series.calls, target, advice, series.has_same_arguments))
    return found
