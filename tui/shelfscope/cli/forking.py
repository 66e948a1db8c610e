"""The user's side of `record --fork`: finding the run, asking first, and saying how it went."""

import contextlib
import sys
from argparse import Namespace

from shelfscope.analysis.replays.mismatch_text import difference_lines, mask_advice
from shelfscope.analysis.runs.locations import open_library
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.text import clip, count, one_line
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.replay_source import RECORD_IT, Replayable, damaged_line_of
from shelfscope.cli.replay_text import mask_flag
from shelfscope.cli.run_lookup import find_run
from shelfscope.proxy.addons.replay import RecordedTurn
from shelfscope.proxy.forking.addon import Fork
from shelfscope.proxy.forking.plan import ForkPlan, plan_fork
from shelfscope.runs.library import split_turn


def fork_plan(args: Namespace) -> ForkPlan:
    """The plan for `--fork RUN@N`. Raises an AxError if that is no turn of a sound recording."""
    name, turn = split_turn(args.fork)
    if turn is None:
        recovery = "Give RUN@N, where N is the first turn to run live. Turns count from 0."
        raise AxError(E_CONFIG, "fork", f"{args.fork} names no turn", recovery)
    with contextlib.closing(Store()) as store:
        run = find_run(open_library(store, in_parallel=True), args.fork, args).run
    if not isinstance(run.contents, Replayable):
        raise AxError(E_CONFIG, "fork", f"{name} is not a recording", RECORD_IT)
    if line := damaged_line_of(run.contents, run.file):
        subject = f"the recording is damaged at {output.here(run.file)}:{line}"
        raise AxError(E_CONFIG, "fork", subject, "Restore the file, or record it again.")
    return plan_fork(run, turn, run.contents.runs())


def confirm_repeated_calls(plan: ForkPlan, is_agreed: bool) -> None:
    """List the calls that the agent will run again. Raises an AxError unless the user agrees."""
    calls = plan.repeated_calls()
    if not calls:
        return
    output.say(f"shelfscope: the agent will run {count(len(calls), 'call')} again, for real:")
    for turn, call in calls:
        output.say(f"  {_name_of(turn, plan)}: {one_line(clip(call.text, 200))}")
    if is_agreed:
        return
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        recovery = "Nothing was started. If these calls are safe to repeat, add --yes."
        raise AxError(E_CONFIG, "fork", "there is no terminal to ask on", recovery)
    print("Run them again? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise AxError(E_CONFIG, "fork", "you did not agree", "Nothing was started.")


def outcome_text(fork: Fork) -> str:
    """Where the fork went live, and why if that was early."""
    point = fork.plan.point
    if fork.departure:
        turn = _name_of(fork.departure.turn, fork.plan)
        heading = (
            f"shelfscope: the conversation departed from {point.run[:8]} at {turn}, so it went "
            f"live there, before turn {point.turn} (- recorded, + now):"
        )
        differences = [fork.departure.difference]
        lines = difference_lines(differences)
        return "\n".join([heading, *lines, *mask_advice(differences, mask_flag)])
    if fork.is_live:
        return f"shelfscope: forked {point.run[:8]}, and went live at turn {point.turn}."
    return f"shelfscope: the agent ended before it reached turn {point.turn} of {point.run[:8]}."


def _name_of(turn: RecordedTurn, plan: ForkPlan) -> str:
    if turn.run == plan.point.run:
        return f"turn {turn.number}"
    kind = "sub-agent" if plan.runs[turn.run].parent_call else "run"
    return f"turn {turn.number} of {kind} {turn.run[:8]}"
