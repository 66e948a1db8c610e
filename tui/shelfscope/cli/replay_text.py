"""The words for a replay that did not go as it was recorded."""

import difflib
from collections.abc import Iterable, Iterator

from shelfscope.base.text import clip, count
from shelfscope.cli import output
from shelfscope.cli.replay_source import ReplaySource
from shelfscope.proxy.addons.replay import Mismatch, Replay
from shelfscope.proxy.matching import Difference

_MOST_LINES = 60
_LONGEST_LINE = 2000


def failure_text(replay: Replay, source: ReplaySource) -> str:
    """Why the replay failed, or an empty string if it passed. Stopping early is a failure too."""
    file = output.here(source.file)
    if source.damaged_line:
        return (
            f"The recording is damaged at {file}:{source.damaged_line}, so the agent cannot be "
            "checked against it. Restore the file, or record it again."
        )
    if replay.mismatch is None:
        return _unasked_text(replay, source)
    text = _mismatch_text(replay.mismatch)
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


def _mismatch_text(mismatch: Mismatch) -> str:
    turn = mismatch.nearest
    if turn is None and mismatch.endpoint:
        return f"The agent sent a {mismatch.endpoint} that the recording does not hold."
    if turn is None:
        return "The agent sent a request after the recording's last."
    lines = difference_lines(mismatch.differences)
    recorded = f"turn {turn.number} of {turn.run[:8]}"
    if turn.endpoint:
        recorded = f"the recording's {turn.endpoint}"
    heading = f"A request differs from {recorded} (- recorded, + now):"
    return "\n".join([heading, *lines, "If only a clock or an id differs, add --mask REGEX."])


def difference_lines(differences: Iterable[Difference]) -> list[str]:
    """The differences as lines of a diff, cut short if there are many."""
    lines = [line for difference in differences for line in _diff_lines(difference)]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"… and {len(lines) - _MOST_LINES:,} more lines"]
    return lines


def _diff_lines(difference: Difference) -> Iterator[str]:
    """The changed lines of one value, with a line of context, each after the value's pointer."""
    diff = difflib.unified_diff(difference.old_lines, difference.new_lines, n=1, lineterm="")
    # The first two lines would name the files.
    for line in list(diff)[2:]:
        if not line.startswith("@@"):
            yield clip(f"{line[0]}{difference.pointer}: {line[1:]}", _LONGEST_LINE)
