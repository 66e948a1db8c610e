"""The words for a replay that did not go as it was recorded."""

import os
import shlex

from shelfscope.analysis.replays.mismatch_text import mismatch_text
from shelfscope.base.text import count
from shelfscope.cli import output
from shelfscope.cli.replay_source import ReplaySource
from shelfscope.proxy.addons.replay import Replay


def mask_flag(pattern: str) -> str:
    """A mask as it is typed in a shell."""
    return f"--mask {shlex.quote(pattern)}"


def damage_text(source: ReplaySource) -> str:
    """Why a damaged recording is not replayed."""
    return (
        f"The recording is damaged at {output.here(source.file)}:{source.damaged_line}, so the "
        "agent cannot be checked against it, and was not started. Restore the file, or record it "
        "again."
    )


def failure_text(replay: Replay, source: ReplaySource) -> str:
    """Why the replay failed, or an empty string if it passed. Stopping early is a failure too."""
    file = output.here(source.file)
    if replay.mismatch is None:
        return _unasked_text(replay, source)
    text = mismatch_text(replay.mismatch, os.path.realpath(os.getcwd()), mask_flag)
    if source.runs_left_out:
        others = count(source.runs_left_out, "other run")
        text += f"\nThe recording has {others}. To replay it all, give --replay {file}."
    return text


def _unasked_text(replay: Replay, source: ReplaySource) -> str:
    missed = [turn for turn in replay.unasked() if turn.exchange.id in source.required]
    if not missed:
        return "" if replay.answered else "The agent sent none of the recording's requests."
    first = missed[0]
    if first.endpoint:
        text = f"The agent never sent the recording's {first.endpoint}."
    else:
        run = next(run for run in source.runs if run.id == first.run)
        turns = count(len(run.turns), "turn")
        text = f"The agent never sent turn {first.number} of the {turns} of {run.id[:8]}."
    if len(missed) > 1:
        text += f" In all, {len(missed):,} recorded requests were not sent."
    return text
